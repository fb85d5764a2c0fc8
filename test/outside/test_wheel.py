"""The wheel from `./dev wheel`, in a new virtual environment outside the checkout."""

import json
import re
import subprocess
import venv
from pathlib import Path

import manual
import pytest
from built_package import ROOT


@pytest.fixture(scope="module")
def wheel():
    (path,) = ROOT.glob("dist/tirx_mlir-*-cp311-abi3-*.whl")
    return path


def test_it_is_small(wheel):
    assert wheel.stat().st_size < 40 << 20


def test_it_needs_nothing_of_this_machine(wheel, tmp_path):
    prefix, home = tmp_path / "venv", tmp_path / "home"
    venv.create(prefix, with_pip=True)
    subprocess.run([prefix / "bin/pip", "install", "--quiet", wheel], check=True)
    environment = {"PATH": str(prefix / "bin"), "HOME": str(home)}

    def output(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    # Later examples of python.md need frameworks.
    for page, count in [(ROOT / "README.md", None), (ROOT / "docs/python.md", 1)]:
        blocks = [b for b in manual.blocks_of(page) if b.language == "python" and b.runs_anywhere]
        (tmp_path / page.stem).mkdir()
        manual.run(blocks[:count], tmp_path / page.stem, prefix / "bin/python", environment)
    assert list(home.glob(".cache/tirx/v1/*"))

    assert output("python", ROOT / "examples/python/fused_matmul.py").startswith("[[8. 6. 4. 2. 0.")

    softmax = ROOT / "test/inputs/jax/softmax.mlir"
    assert "MUFU.EX2" in output("tirx-opt", softmax, "--emit=sass")
    assert "lane 5" in output("tirx-layout", "mma-c", "--at=9,3")
    assert "simulator" in output("tirx-run", ROOT / "examples/gemm/matmul.mlir", "--device=sim")
    assert "Language Server" in output("tirx-lsp-server", "--help")

    code = """import json, tirx
tirx._compiler._library()
maps = open("/proc/self/maps").read()
print(json.dumps([tirx.__version__, tirx._native.toolkit_files(), maps]))"""
    version, tools, maps = json.loads(output("python", "-c", code))
    assert f"-{version}-" in wheel.name
    assert [Path(path).is_relative_to(prefix) for path in tools.values()] == [True] * 3
    assert not re.search(f"LLVM|MLIR|llvm|{ROOT}/build", maps)

    (package,) = prefix.glob("lib/python*/site-packages/tirx")
    configure = ["cmake", "-S", ROOT / "examples/runtime", "-Bc", f"-DCMAKE_PREFIX_PATH={package}"]
    for command in [configure, ["cmake", "--build", "c"]]:
        subprocess.run(command, cwd=tmp_path, check=True)
    assert "25600 of 25600" in output("c/multiply", "c/matmul.sm_90a.ptx")
