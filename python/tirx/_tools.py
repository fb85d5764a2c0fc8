"""The commands that the wheel puts on PATH."""

import os
import sys
from pathlib import Path

from tirx._runtime import PACKAGE


def main() -> None:
    name = Path(sys.argv[0]).name
    # tirx-opt is the language server when it runs under that name.
    program = PACKAGE / "bin" / name.replace("lsp-server", "opt")
    os.execv(program, [name, *sys.argv[1:]])
