"""The manual's excerpts are true, and the README runs. test/outside runs the other pages."""

import manual
import pytest
from manual import PAGES, Block, blocks_of


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_block_is_run_or_is_an_excerpt_or_output(page):
    blocks = blocks_of(page)
    assert 2 * len(blocks) == page.read_text().count("```")
    for block in blocks:
        assert block.language in {"python", *manual.COMMANDS, *manual.OUTPUT_LANGUAGES}, block
        if block.origin:
            manual.check_excerpt(block)


def test_every_page_uses_only_what_dev_help_lists(tmp_path):
    commands = [
        line
        for page in PAGES
        for block in blocks_of(page)
        for line in block.text.splitlines()
        if line.startswith("./dev ")
    ]
    assert commands
    manual.run([Block("sh", 0, "\n".join(["set -x", *commands]))], tmp_path)


def test_the_readme(tmp_path):
    manual.run([block for block in blocks_of(PAGES[0]) if block.runs_anywhere], tmp_path)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("python", "assert False"),
        ("sh", "false\ntrue"),
        ("sh", "./dev dance"),
        ("sh", "./dev test --quickly"),
        ("mlir", "%x = tile.nothing"),
        ("c", "int main(void) { return 1; }"),
    ],
)
def test_a_wrong_block_fails(tmp_path, language, text):
    with pytest.raises(AssertionError, match=r'page\.py", line 8'):
        manual.run([Block(language, 7, text)], tmp_path)


def test_a_wrong_excerpt_fails():
    with pytest.raises(AssertionError, match="lacks this"):
        manual.check_excerpt(
            Block("mlir", 0, "// From examples/gemm/matmul.mlir\nreturn\n...\nfunc")
        )
