"""Importing this makes the package in the build folder importable, here and in child processes."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TIRX_BUILD", ROOT / "build")).resolve()

sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(BUILD / "python"), os.environ.get("PYTHONPATH")])
)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIRX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("TIRX_CACHE", raising=False)
        yield
