"""Usage: generic_form.py FILE [tirx-opt's flags]"""

import re
import subprocess
import sys
from pathlib import Path

GENERIC = "--mlir-print-op-generic"


def run(text, *command):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


text = Path(sys.argv[1]).read_text()
for stage in ["tile", "placed", "pipelined", "specialized", "explicit"]:
    generic = run(text, "tirx-opt", f"--emit={stage}", GENERIC, *sys.argv[2:])
    assert not re.search(r"^\s*(%\S+ = )?[a-z_]+\.\w+ ", generic, re.MULTILINE), stage
    text = run(generic, "tirx-opt")
    assert run(text, "tirx-opt", GENERIC) == generic, f"{stage} changed in its own syntax"
    # Without the dialects, MLIR cannot tell a memref's layout from its memory space.
    if stage == "tile":
        stock = run(generic, "mlir-opt", "--allow-unregistered-dialect", GENERIC)
        assert run(stock, "tirx-opt") == text, f"{stage} changed in mlir-opt"
