"""Every code block of the manual, but for those that need a GPU, which test_gpu.py runs."""

import manual
import pytest
from built_package import private_cache  # noqa: F401

BLOCKS = {p.name: [b for b in manual.blocks_of(p) if b.runs_anywhere] for p in manual.PAGES[1:]}


@pytest.mark.parametrize("page", [page for page, blocks in BLOCKS.items() if blocks])
def test_page(page, tmp_path):
    manual.run(BLOCKS[page], tmp_path)
