"""Parses and verifies the example of every op in the reference."""

import re
import subprocess
import sys
from pathlib import Path

SURROUNDINGS = """
#registers = #layout.tile<(4, 32) : (1@warp, 1@lane)>
#shared = #layout.tile<(8192) : (1@mem)>
#ring = #layout.tile<(32768) : (1@mem)>
#answer = #layout.tile<(4) : (1@mem)>
#tensor = #layout.tile<(128, 128) : (1@tlane, 1@tcol)>
func.func @example(ARGUMENTS) {
  BODY
  return
}
"""
VALUES = {
    **dict.fromkeys(["i", "j", "n", "slot", "c0"], "index"),
    "flag": "i1",
    "a": "memref<?x?xbf16>",
    "x": "tensor<128x64xbf16>",
    "y": "tensor<64x256xbf16>",
    "sum": "tensor<128x256xf32>",
    "rows": "tensor<128xi32>",
    "buffer": "memref<128x64xbf16, #shared, #tile.space<shared>>",
    "right": "memref<64x128xbf16, #shared, #tile.space<shared>>",
    "ring": "memref<4x128x64xbf16, #ring, #tile.space<shared>>",
    "sums": "memref<128x128xf32, #tensor, #tile.space<tensor>>",
    "answer": "memref<4xi32, #answer, #tile.space<shared>>",
    "list": "tensor<8xf32>",
    "heads": "tensor<2x8x16xf32>",
    "start": "tensor<f32>",
    "values": "tensor<3xf32>",
    "places": "tensor<3x1xi32>",
    "channel": "!async_barrier.channel",
    "cursor": "!async_barrier.cursor",
    "full": "!async_barrier.mbarriers",
}

programs = []
for section in Path(sys.argv[1]).read_text().split("\n### `")[1:]:
    name = section.split("`")[0]
    if name[0] in "#!-":
        continue
    example = re.search(r"```mlir\n(.*?)```", section, re.DOTALL)
    if not example or name not in example[1]:
        sys.exit(f"{name} has no example")
    on_host = name in ("tile.launch", "tile.result") or "on the host" in section
    body = example[1] if on_host else f'tile.launch "kernel" {{\n{example[1]}}}'
    defined = body.split("=")[0] if "=" in body else ""
    arguments = [f"%{key}: {kind}" for key, kind in VALUES.items() if f"%{key} " not in defined]
    programs.append(SURROUNDINGS.replace("ARGUMENTS", ", ".join(arguments)).replace("BODY", body))

if not programs:
    sys.exit("the reference has no ops")
command = ["tirx-opt", "--split-input-file", "-o", "/dev/null"]
subprocess.run(command, input="// -----".join(programs), text=True, check=True)
