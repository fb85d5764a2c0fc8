"""Programs that nobody planned for. `--random-programs FIRST:END` tries other seeds."""

import numpy as np
from random_linalg import Graph
from random_tiles import Program


def check(tirx, text, arguments, expected, **options):
    run = tirx.run(text, arguments, outputs=len(expected), **options)
    for actual, wanted in zip(run.outputs, expected, strict=True):
        assert actual.shape == wanted.shape
        np.testing.assert_array_equal(actual, wanted, err_msg=str(tirx.file(text)))


def test_tile_program(tirx, program_seed):
    program = Program(program_seed)
    arguments = program.arguments()
    expected = program.evaluate(arguments)
    check(tirx, program.text, arguments, expected, seed=program_seed, schedule=program.schedule)


def test_linalg_graph(tirx, program_seed):
    graph = Graph(program_seed)
    arguments = [tensor.values.astype(np.float32) for tensor in graph.arguments]
    expected = [tensor.values for tensor in graph.results]
    check(tirx, graph.text, arguments, expected, seed=program_seed)
