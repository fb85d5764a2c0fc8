"""Inputs for the tests of --emit=html."""

from built_package import ROOT

TRANSPOSE = ROOT / "examples/guide/transpose.mlir"
MARKUP = "</script><!--<script><img src=x onerror=alert(1)>&amp;'\u2028"
FILE_NAME = "<img src=x onerror=alert(2)>'\"\\&lt;.mlir"


def line_with(text, path=TRANSPOSE):
    return next(n for n, line in enumerate(path.read_text().split("\n"), 1) if text in line)


def write_with_markup(folder):
    """The transpose, with markup in its file's name, a comment, a symbol, a name and a location."""
    source = (
        TRANSPOSE.read_text()
        .replace("-> !columns\n", f"-> !columns // {MARKUP}\n")
        .replace("@transpose", f'@"{MARKUP}"')
        .replace("tile.alloc", f'tile.alloc "{MARKUP}"')
        .replace("!rows, !buffer\n", f'!rows, !buffer loc("{MARKUP}":7:1)\n')
    )
    path = folder / FILE_NAME
    path.write_bytes(source.encode() + b"// not UTF-8: \xff\xc0\n")
    return path
