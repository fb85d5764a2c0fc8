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
