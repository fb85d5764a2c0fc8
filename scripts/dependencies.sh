# shellcheck shell=bash
# Finds or installs what ./dev needs. Only Debian's packages go outside the folder .deps.

venv=$PWD/.deps/venv
conda_prefix=$PWD/.deps/conda
llvm=
cuda_flags=()

say() { echo "dev: $*" >&2; }
have() { command -v "$1" >/dev/null; }

fail() {
  say "$*"
  exit 1
}

# Fails quietly where Debian's packages are not on offer, so that the caller can try elsewhere.
install_debian_packages() {
  have apt-get || return 1
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if [[ $EUID != 0 ]]; then
    have sudo || return 1
    as_root=(sudo "${as_root[@]}")
  fi
  say "looking for Debian's packages: $*"
  # One unreachable source fails the update, although the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq || true
  apt-get install --simulate "$@" >/dev/null 2>&1 || return 1
  say "installing them"
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

install_conda_packages() {
  local manager verb=create
  [[ -d $conda_prefix/conda-meta ]] && verb=install
  for manager in micromamba mamba conda; do
    have "$manager" || continue
    say "installing from conda-forge into .deps/conda: $*"
    "$manager" "$verb" -y -p "$conda_prefix" --override-channels -c conda-forge "$@"
    return
  done
  return 1
}

is_complete_llvm() {
  [[ -f $1/lib/libMLIRCAPIIR.a && -f $1/include/mlir-c/IR.h ]] &&
    [[ -x $1/bin/clang && -x $1/bin/clang++ && -x $1/bin/ld.lld && -x $1/bin/mlir-opt ]] &&
    [[ -x $1/bin/FileCheck || -x $1/libexec/llvm/FileCheck ]] &&
    [[ $("$1/bin/llvm-config" --version) == 22.* ]]
}

find_llvm() {
  local prefix
  for prefix in "$(llvm-config-22 --prefix 2>/dev/null)" "$(llvm-config --prefix 2>/dev/null)" \
    /usr/lib/llvm-22 "$conda_prefix"; do
    if [[ -n $prefix ]] && is_complete_llvm "$prefix"; then
      llvm=$prefix
      return
    fi
  done
  return 1
}

ensure_llvm() {
  if [[ -n ${TIRX_LLVM_PREFIX-} ]]; then
    llvm=$TIRX_LLVM_PREFIX
    is_complete_llvm "$llvm" ||
      fail "$llvm lacks one of LLVM 22, MLIR's static libraries, mlir-opt, FileCheck, clang and lld"
    return
  fi
  find_llvm && return
  install_debian_packages libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools clang-22 lld-22 \
    libclang-rt-22-dev libzstd-dev zlib1g-dev && find_llvm && return
  install_conda_packages mlir=22 clangxx=22 lld=22 compiler-rt=22 zstd zlib && find_llvm && return
  fail "found no MLIR 22, and could install none from Debian's packages (which needs root or sudo)" \
    "or from conda-forge (which needs micromamba, mamba or conda); set TIRX_LLVM_PREFIX to one"
}

ensure_toolchain() {
  ensure_llvm
  if [[ $llvm == /usr/lib/llvm-22 && ! (-f /usr/include/zstd.h && -f /usr/include/zlib.h) ]]; then
    install_debian_packages libzstd-dev zlib1g-dev || fail "LLVM needs zstd and zlib; install them"
  fi
  export PATH=$PATH:$llvm/bin
}

ensure_linters() {
  [[ -x $llvm/bin/clang-format && -x $llvm/bin/clang-tidy ]] && return
  case $llvm in
  /usr/lib/llvm-22) install_debian_packages clang-format-22 clang-tidy-22 && return ;;
  "$conda_prefix") install_conda_packages clang-tools=22 && return ;;
  esac
  fail "found no clang-format and clang-tidy in $llvm/bin"
}

ensure_chromium() {
  have chromium || have google-chrome || install_debian_packages chromium fonts-dejavu-core ||
    say "found no Chromium, so the tests of --emit=html in a browser will be skipped"
}

ensure_base_python() {
  local usable='import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 11))'
  "${PYTHON:-python3}" -c "$usable" 2>/dev/null && return
  install_debian_packages python3 python3-venv && "${PYTHON:-python3}" -c "$usable" && return
  fail "tirx needs Python 3.11 or later, with venv; set PYTHON to one"
}

# ensure_environment FOLDER REQUIREMENTS...: a virtual environment that holds those.
ensure_environment() {
  local folder=$1 file flags=()
  shift
  if ! "$folder/bin/python" -m pip --version >/dev/null 2>&1; then
    ensure_base_python
    "${PYTHON:-python3}" -m venv --clear "$folder"
  fi
  cat "$@" | cmp -s - "$folder/installed.txt" && return
  for file in "$@"; do
    flags+=(-r "$file")
  done
  say "installing into ${folder#"$PWD"/}: $(grep -hv '^#' "$@" | xargs)"
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check "${flags[@]}"
  cat "$@" >"$folder/installed.txt"
}

install_wheels() {
  say "installing into .deps/venv: $*"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps "$@"
}

ensure_python() {
  ensure_environment "$venv" scripts/requirements.txt
  export PATH=$PATH:$venv/bin
  local headers='import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
  "$venv/bin/python" -c "$headers" 2>/dev/null || install_debian_packages python3-dev ||
    fail "the Python package needs Python's headers; install them"
  have cmake || install_wheels cmake==3.31.6
  have ninja || install_wheels ninja==1.11.1.4
}

# find_cuda_file CHOSEN RELATIVE_PATH: from the user's choice, PATH, a toolkit or NVIDIA's wheels.
find_cuda_file() {
  local path
  for path in "$1" "$(command -v "${2##*/}")" "${CUDA_HOME:-/usr/local/cuda}/$2" \
    "/usr/local/cuda/$2" "$venv"/lib/python*/site-packages/nvidia/cu13/"$2"; do
    [[ -f $path ]] && is_recent_enough "$path" && echo "$path" && return
  done
  return 1
}

# PTX ISA 8.8 and Blackwell's instructions came with CUDA 12.9.
is_recent_enough() {
  [[ $1 == *.bc || $("$1" --version) =~ release\ (12\.9|1[3-9]\.|[2-9][0-9]\.) ]]
}

# ensure_cuda_file VARIABLE RELATIVE_PATH WHEEL: exports VARIABLE, and records it for the build.
ensure_cuda_file() {
  local path
  if ! path=$(find_cuda_file "${!1-}" "$2"); then
    install_wheels "$3"
    path=$(find_cuda_file "" "$2") || fail "$3 holds no $2"
  fi
  [[ ${!1:-$path} == "$path" ]] || say "$1 is missing or older than CUDA 12.9; using $path"
  export "$1=$path"
  cuda_flags+=("-D$1=$path")
}

ensure_cuda_tools() {
  cuda_flags=()
  ensure_cuda_file TIRX_PTXAS bin/ptxas nvidia-cuda-nvcc==13.0.88
  ensure_cuda_file TIRX_LIBDEVICE nvvm/libdevice/libdevice.10.bc nvidia-nvvm==13.0.88
  ensure_cuda_file TIRX_NVDISASM bin/nvdisasm nvidia-cuda-nvdisasm==13.5.76
}
