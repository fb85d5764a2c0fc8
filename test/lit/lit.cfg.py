# ruff: noqa: F821 - lit provides `config`
"""lit's configuration. In RUN lines, %root is the repository and %python is lit's interpreter."""

import os
import shutil
import sys

import lit.formats

config.name = "tirx"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.tirx_binary_dir, "test", "lit")

config.substitutions.append(("%root", config.tirx_source_dir))
config.substitutions.append(("%python", sys.executable))

# For the tests that build C against tirx. A sanitized library needs a sanitized program.
c_flags = "-fsanitize=address,undefined" if config.is_sanitized else ""
configure = f'-G "{config.cmake_generator}" -DCMAKE_C_COMPILER={config.c_compiler}'
config.substitutions += [
    ("%build", config.tirx_binary_dir),
    ("%cmake", config.cmake),
    ("%configure", f"{config.cmake} {configure} -DCMAKE_C_FLAGS={c_flags}"),
    ("%cc", f"{config.c_compiler} {c_flags}"),
    ("%libdir", config.install_lib_dir),
    ("%lit", f'{sys.executable} -c "import lit.main; lit.main.main()"'),
    ("%mlir_include", config.llvm_include_dir),
]
if shutil.which("pkg-config"):
    config.available_features.add("pkg-config")
# Stock mlir-opt has no sanitizer's run time for a sanitized plugin to call.
if config.has_mlir_plugin and not config.is_sanitized:
    config.available_features.add("mlir-opt-plugin")

config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(config.tirx_binary_dir, "bin"),
        config.llvm_tools_dir,
        # conda-forge keeps FileCheck here.
        os.path.join(config.llvm_tools_dir, os.pardir, "libexec", "llvm"),
        os.environ.get("PATH", ""),
    ]
)
for name in ("TIRX_PTXAS", "TIRX_NVDISASM", "TIRX_LIBDEVICE", "CUDA_HOME", "CUDA_PATH"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

# glibc then overwrites freed memory. That shows uses of erased IR, which happen inside MLIR's
# uninstrumented code, where sanitizers do not look.
config.environment["MALLOC_PERTURB_"] = "165"
