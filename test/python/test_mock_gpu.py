"""What would run on a GPU, under a driver that stands on the simulator."""

import os
import subprocess
import sys
from pathlib import Path

from built_package import BUILD


def test_the_gpu_paths(tmp_path):
    assembler = tmp_path / "ptxas"
    assembler.write_text("#!/bin/sh\ncp kernel.ptx kernel.cubin\n")
    assembler.chmod(0o755)
    mocked = {"LD_LIBRARY_PATH": str(BUILD / "test/python"), "TIRX_PTXAS": str(assembler)}
    command = [sys.executable, "-m", "pytest", Path(__file__).with_name("on_mock_gpu.py")]
    process = subprocess.run(command, env=os.environ | mocked, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


def test_a_spill_under_trace_names_the_flag(tmp_path):
    assembler = tmp_path / "ptxas"
    spill = "8 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads"
    assembler.write_text(f"#!/bin/sh\ncp kernel.ptx kernel.cubin\necho {spill} >&2\n")
    assembler.chmod(0o755)
    source = tmp_path / "negate.mlir"
    source.write_text("""
        func.func @negate(%x: tensor<8xf32>) -> tensor<8xf32> {
          %y = arith.negf %x : tensor<8xf32>
          return %y : tensor<8xf32>
        }""")
    mocked = {"LD_LIBRARY_PATH": str(BUILD / "test/python"), "TIRX_PTXAS": str(assembler)}

    def warnings(*flags):
        command = [BUILD / "bin/tirx-run", source, *flags]
        return subprocess.run(
            command, env=os.environ | mocked, capture_output=True, text=True
        ).stderr

    assert f"({spill}); try a smaller tile" in warnings()
    assert f"({spill}); --trace takes registers" in warnings(f"--trace={tmp_path / 'trace.json'}")
