"""The second tier: run it with `./dev test --outside`.

A package of requirements.txt that is missing is an error, never a skip.
"""

import os
from pathlib import Path

import pytest
from harness import ROOT, Tools


@pytest.fixture(scope="session", autouse=True)
def _private_triton_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        patch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
        yield


@pytest.fixture(params=["sm_100a", "sm_90a"])
def tirx(request, tmp_path):
    build = Path(os.environ.get("TIRX_BUILD", ROOT / "build"))
    return Tools(build / "bin", request.param, "sim", server=None, scratch=tmp_path)
