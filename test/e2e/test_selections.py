"""Reductions like argmax become trees, and keep their own rules for ties and NaN."""

import numpy as np
import pytest


def jax_step(left, left_place, right, right_place):
    takes = (left > right) | np.isnan(left)
    takes_place = takes | ((left == right) & (left_place < right_place))
    return np.where(takes, left, right), np.where(takes_place, left_place, right_place)


def jax_body(left, right):
    return f"""
      %greater = arith.cmpf ogt, %{left}, %{right} : f32
      %nan = arith.cmpf une, %{left}, %{left} : f32
      %takes = arith.ori %greater, %nan : i1
      %equal = arith.cmpf oeq, %{left}, %{right} : f32
      %earlier = arith.cmpi slt, %{left}_place, %{right}_place : i32
      %tie = arith.andi %equal, %earlier : i1
      %better = arith.ori %takes, %tie : i1
      %best = arith.select %takes, %{left}, %{right} : f32
      %place = arith.select %better, %{left}_place, %{right}_place : i32"""


def simple(predicate, condition, combiner=None, extremum=None):
    best = f"{combiner} %x, %old" if combiner else "select %better, %x, %old"
    body = f"""
      %better = arith.cmpf {predicate}, %x, %old : f32
      %best = arith.{best} : f32
      %place = arith.select %better, %x_place, %old_place : i32"""

    def step(x, x_place, old, old_place):
        better = condition(x, old)
        best = extremum(x, old) if extremum else np.where(better, x, old)
        return best, np.where(better, x_place, old_place)

    return body, step


TREES = {
    "jax": (jax_body("x", "old"), jax_step),
    "jax_swapped": (jax_body("old", "x"), lambda x, i, old, j: jax_step(old, j, x, i)),
    "torch": simple("ogt", np.greater, "maximumf", np.maximum),
    "last_smallest": simple("ole", np.less_equal),
}
IN_ORDER = {
    "forgets_at_nan": simple("ugt", lambda x, old: ~(x <= old)),
    "place_of_another": simple("olt", np.less, "maximumf", np.maximum),
}


def program(body, rows, length):
    x, bests, places = f"tensor<{rows}x{length}xf32>", f"tensor<{rows}xf32>", f"tensor<{rows}xi32>"
    return f"""func.func @main(%a: {x}, %b: {bests}, %c: {places}) -> ({bests}, {places}) {{
      %r0, %r1 = linalg.generic {{
          indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>,
                           affine_map<(i, j) -> (i)>],
          iterator_types = ["parallel", "reduction"]}}
          ins(%a : {x}) outs(%b, %c : {bests}, {places}) {{
      ^bb0(%x: f32, %old: f32, %old_place: i32):
        %j = linalg.index 1 : index
        %x_place = arith.index_cast %j : index to i32
        {body}
        linalg.yield %best, %place : f32, i32
      }} -> ({bests}, {places})
      return %r0, %r1 : {bests}, {places}
    }}"""


def check(tirx, source, step, rows, length):
    random = np.random.default_rng(0)
    a = random.integers(-9, 9, (rows, length)).astype(np.float32)
    a[random.random(a.shape) < np.arange(rows)[:, None] % 3 * 0.02] = np.nan
    a[:3] = np.array([np.nan, -np.inf, np.inf])[:, None]
    best = random.choice([-np.inf, np.inf, np.nan, 8, -9, 0], rows).astype(np.float32)
    place = random.integers(-1, 20, rows, np.int32)
    run = tirx.run(source, [a, best, place], outputs=2)
    for j in range(length):
        best, place = step(a[:, j], j, best, place)
    np.testing.assert_array_equal(run.outputs[0], best)
    np.testing.assert_array_equal(run.outputs[1], place)
    return run.kernels


@pytest.mark.parametrize("name", TREES | IN_ORDER)
def test_ties_nan_and_initial_values(tirx, name):
    body, step = (TREES | IN_ORDER)[name]
    source = program(body, 200, 70)
    assert len(check(tirx, source, step, 200, 70)) == 1
    assert ("scf.for " not in tirx.emit(source, "tile").read_text()) == (name in TREES)


@pytest.mark.parametrize("length", [0, 5000])
def test_dynamic_length(tirx, length):
    body, step = TREES["last_smallest"]
    check(tirx, program(body, 9, "?"), step, 9, length)
