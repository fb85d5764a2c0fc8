"""The second tier: run it with `./dev test --outside`.

A package of requirements.txt that is missing is an error, never a skip.
"""

import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_triton_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        patch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
        yield
