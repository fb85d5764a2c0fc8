"""Programs that nobody planned for. `--random-programs FIRST:END` tries other seeds."""

import numpy as np
from random_linalg import Graph
from random_tiles import Program


def check(tirx, text, arguments, expected, seed):
    run = tirx.run(text, arguments, outputs=len(expected), seed=seed)
    for actual, wanted in zip(run.outputs, expected, strict=True):
        assert actual.shape == wanted.shape
        np.testing.assert_array_equal(actual, wanted, err_msg=str(tirx.file(text)))


def test_tile_program(tirx, program_seed):
    program = Program(program_seed)
    arguments = program.arguments()
    check(tirx, program.text, arguments, program.evaluate(arguments), program_seed)


def test_linalg_graph(tirx, program_seed):
    graph = Graph(program_seed)
    arguments = [tensor.values.astype(np.float32) for tensor in graph.arguments]
    check(tirx, graph.text, arguments, [tensor.values for tensor in graph.results], program_seed)
