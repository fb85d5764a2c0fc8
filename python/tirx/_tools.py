"""The commands that the wheel puts on PATH."""

import os
import sys
from pathlib import Path


def main() -> None:
    name = Path(sys.argv[0]).name
    # tirx-opt is the language server when it runs under that name.
    program = Path(__file__).parent / "bin" / name.replace("lsp-server", "opt")
    os.execv(program, [name, *sys.argv[1:]])
