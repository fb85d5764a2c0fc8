"""Programs that JAX and torch-mlir export while the tests run, in the simulator.

They have an environment of their own, because PyTorch pins other versions of Triton and of NVIDIA's
packages than the tests in the folder above.
"""

import os
from pathlib import Path

import pytest
from harness import ROOT, Tools


@pytest.fixture(params=["sm_100a", "sm_90a"])
def tirx(request, tmp_path):
    build = Path(os.environ.get("TIRX_BUILD", ROOT / "build"))
    return Tools(build / "bin", request.param, "sim", server=None, scratch=tmp_path)
