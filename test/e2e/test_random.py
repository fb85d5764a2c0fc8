"""Programs that nobody planned for. `--random-programs FIRST:END` tries other seeds."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from random_arrays import ArrayGraph
from random_linalg import Graph
from random_tiles import Program


def check(tirx, text, arguments, expected, **options):
    run = tirx.run(text, arguments, outputs=len(expected), **options)
    for actual, wanted in zip(run.outputs, expected, strict=True):
        assert actual.shape == wanted.shape
        np.testing.assert_array_equal(actual, wanted, err_msg=str(tirx.file(text)))


def on_memrefs(tirx, text):
    """The program as upstream's bufferization leaves it."""
    configuration = tirx.binaries.parent / "test/lit/lit.site.cfg.py"
    found = configuration.exists() and re.search(
        r'llvm_tools_dir = r"(.*)"', configuration.read_text()
    )
    if not found or not Path(found[1], "mlir-opt").exists():
        pytest.skip("this machine lacks the mlir-opt that tirx was built with")
    flags = [
        "--convert-elementwise-to-linalg",
        "--one-shot-bufferize=bufferize-function-boundaries",
    ]
    command = [Path(found[1], "mlir-opt"), tirx.file(text), *flags]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_tile_program(tirx, program_seed):
    program = Program(program_seed)
    arguments = program.arguments()
    expected = program.evaluate(arguments)
    check(tirx, program.text, arguments, expected, seed=program_seed, schedule=program.schedule)


@pytest.mark.parametrize("kind", [Graph, ArrayGraph], ids=["fusible", "general"])
def test_linalg_graph(tirx, kind, program_seed):
    graph = kind(program_seed)
    text = on_memrefs(tirx, graph.text) if program_seed % 5 == 4 else graph.text
    arguments = [tensor.data for tensor in graph.arguments]
    expected = [tensor.values for tensor in graph.results]
    view = "transposed,offset=1" if arguments[0].ndim > 1 else "offset=1"
    views = {"arg0": view} if program_seed % 7 == 6 else {}
    # With small tiles, these short rows need loops and clusters too.
    schedule = ["", "vector=1x2", "", "vector=2x4,split-k=1"][program_seed % 4]
    check(tirx, text, arguments, expected, seed=program_seed, views=views, schedule=schedule, sms=8)
