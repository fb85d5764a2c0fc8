"""What frontends emit besides linalg.generic and views: each becomes generics, or a plan's line."""

import math
import operator
import re

import numpy as np
import pytest
from harness import assert_close, normal
from test_linalg import function


def integers(end, *shape):
    return np.random.default_rng(shape).integers(0, end, shape, np.int32)


def assert_equal(run, *expected):
    for actual, wanted in zip(run.outputs, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


def test_tensors_from_scalars_and_scalars_from_tensors(tirx):
    x, pair = "tensor<?x5xi32>", "tensor<2xi32>"
    body = f"""
      %c1 = arith.constant 1 : index
      %corner = tensor.extract %a[%c1, %c1] : {x}
      %r0 = tensor.generate %b {{
      ^bb0(%i: index, %j: index):
        %turned = tensor.extract %a[%j, %i] : {x}
        tensor.yield %turned : i32
      }} : {x}
      %r1 = tensor.from_elements %c, %corner : {pair}
      %r2 = tensor.insert %c into %a[%b, %c1] : {x}
      %r3 = arith.addi %corner, %c : i32
      %r4 = tensor.bitcast %a : {x} to tensor<?x5xf32>"""
    a = integers(99, 7, 5)
    inserted = a.copy()
    inserted[3, 1] = -4
    source = function([x, "index", "i32"], [x, pair, x, "i32", "tensor<?x5xf32>"], body)
    run = tirx.run(source, [a, 3, -4], outputs=5)
    assert_equal(run, a[:5, :3].T, [-4, a[1, 1]], inserted, a[1, 1] - 4, a.view("f4"))


def test_slices_gathers_and_reshapes_at_places_read_from_memory(tirx):
    x, part, rows = "tensor<9x6xi32>", "tensor<3xi32>", "tensor<4x1xi32>"
    body = f"""
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %c27 = arith.constant 27 : index
      %first = tensor.extract %b[%c0, %c0] : {rows}
      %at = arith.index_cast %first : i32 to index
      %r0 = tensor.extract_slice %a[%at, 1] [1, 3] [1, 2] : {x} to {part}
      %r1 = tensor.insert_slice %r0 into %a[%at, 0] [3, 1] [2, 1] : {part} into {x}
      %r2 = tensor.gather %a[%b] gather_dims([0]) : ({x}, {rows}) -> tensor<4x6xi32>
      %shape = tensor.from_elements %c2, %c27 : tensor<2xindex>
      %r3 = tensor.reshape %a(%shape) : ({x}, tensor<2xindex>) -> tensor<?x?xi32>"""
    a, b = integers(999, 9, 6), np.array([[2], [8], [0], [2]], np.int32)
    inserted = a.copy()
    inserted[2:7:2, 0] = a[2, 1::2]
    source = function([x, rows], [part, x, "tensor<4x6xi32>", "tensor<?x?xi32>"], body)
    run = tirx.run(source, [a, b], outputs=4)
    assert_equal(run, a[2, 1::2], inserted, a[b[:, 0]], a.reshape(2, 27))


def test_pack_unpack_and_softmax(tirx):
    x, packed = "tensor<7x10xf32>", "tensor<3x4x2x4xf32>"
    blocks = "outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 4]"
    body = f"""
      %pad = arith.constant -1.0 : f32
      %room = tensor.empty() : {packed}
      %plain = tensor.empty() : {x}
      %r0 = linalg.pack %a padding_value(%pad : f32) {blocks} into %room : {x} -> {packed}
      %r1 = linalg.unpack %b {blocks} into %plain : {packed} -> {x}
      %r2 = linalg.softmax dimension(0) ins(%a : {x}) outs(%plain : {x}) -> {x}"""
    a, b = normal("f32", (7, 10), (3, 4, 2, 4))
    run = tirx.run(function([x, packed], [packed, x, x], body), [a, b], outputs=3)
    padded = np.pad(a, [(0, 1), (0, 2)], constant_values=-1)
    np.testing.assert_array_equal(run.outputs[0], padded.reshape(4, 2, 3, 4).transpose(2, 0, 1, 3))
    np.testing.assert_array_equal(run.outputs[1], b.transpose(1, 2, 0, 3).reshape(8, 12)[:7, :10])
    assert_close(run.outputs[2], np.exp(a) / np.exp(a).sum(0), "f32")


def test_softmax_of_memrefs_through_the_stack(tirx):
    x = "memref<?x37x6xf32>"
    source = f"""func.func @main(%a: {x}, %b: {x}) {{
      %c0 = arith.constant 0 : index
      %count = memref.dim %a, %c0 : {x}
      %t = memref.alloca(%count) : {x}
      linalg.softmax dimension(1) ins(%a : {x}) outs(%t : {x})
      linalg.add ins(%t, %b : {x}, {x}) outs(%b : {x})
      return
    }}"""
    a, b = normal("f32", (3, 37, 6), (3, 37, 6))
    expected = b + np.exp(a) / np.exp(a).sum(1, keepdims=True)
    assert_close(tirx.run(source, [a, b]).output, expected, "f32")


def test_an_unranked_tensor_is_refused(tirx):
    x = "tensor<*xf32>"
    message = tirx.refusal(function([x], [x], f"%r0 = math.exp %a : {x}"))
    assert f"works on {x}; use a ranked memref or tensor" in message


def test_alloc_tensor_is_an_empty_tensor_or_a_copy(tirx):
    x = "tensor<?xi32>"
    body = f"""
      %c0 = arith.constant 0 : index
      %count = tensor.dim %a, %c0 : {x}
      %room = bufferization.alloc_tensor(%count) : {x}
      %r0 = bufferization.alloc_tensor() copy(%a) : {x}
      %r1 = linalg.add ins(%a, %r0 : {x}, {x}) outs(%room : {x}) -> {x}"""
    a = integers(99, 20)
    assert_equal(tirx.run(function([x], [x, x], body), [a], outputs=2), a, 2 * a)


def test_operands_that_are_only_widened_reach_the_tensor_cores_narrow(tirx):
    def types(*shapes):
        return (f"tensor<{shape}>" for shape in shapes)

    x, wide_x, rows, y = types("2x?x32xf16", "2x?x32xf32", "?x32xf32", "?x48xf32")
    w, wide_w, turned = types("48x32xf16", "48x32xf32", "32x48xf32")
    body = f"""
      %r0 = math.absf %a : {x}
      %x = arith.extf %r0 : {x} to {wide_x}
      %rows = tensor.collapse_shape %x [[0, 1], [2]] : {wide_x} into {rows}
      %w = arith.extf %b : {w} to {wide_w}
      %room = tensor.empty() : {turned}
      %t = linalg.transpose ins(%w : {wide_w}) outs(%room : {turned}) permutation = [1, 0]
      %r1 = linalg.matmul ins(%rows, %t : {rows}, {turned}) outs(%c : {y}) -> {y}"""
    source = function([x, w, y], [x, y], body)
    (product,) = re.findall("tile.mma .*", tirx.emit(source, "tile").read_text())
    assert product.count("xf16>") == 2
    a, b, c = normal("f16", (2, 5, 32), (48, 32), (10, 48))
    run = tirx.run(source, [a, b, c], outputs=2)
    assert_close(run.outputs[1], abs(a).reshape(10, 32) @ b.T + c, "f32")


def scan(x, rest, element, combine, dimension, inclusive="true"):
    body = f"""
      %r0, %r1 = tm_tensor.scan dimension({dimension}) inclusive({inclusive})
          ins(%a : {x}) outs(%a, %b : {x}, {rest}) {{
      ^bb0(%before: {element}, %next: {element}):
        {combine}
        tm_tensor.yield %after : {element}
      }} -> {x}, {rest}"""
    return function([x, rest], [x, rest], body)


@pytest.mark.parametrize("length", [0, 1, 32, 33, 2100])
def test_an_exclusive_scan_of_any_length(tirx, length):
    add = "%after = arith.addi %before, %next : i32"
    source = scan("tensor<2x?xi32>", "tensor<2xi32>", "i32", add, 1, "false")
    a, b = integers(99, 2, length), integers(99, 2)
    sums = np.hstack([b[:, None], a]).cumsum(1)
    assert_equal(tirx.run(source, [a, b], outputs=2), sums[:, :-1], sums[:, max(length - 1, 0)])


def test_a_scan_keeps_its_operands_in_order(tirx):
    fill_forward = """%zero = arith.constant 0 : i32
        %is_gap = arith.cmpi eq, %next, %zero : i32
        %after = arith.select %is_gap, %before, %next : i32"""
    source = scan("tensor<1100x3xi32>", "tensor<3xi32>", "i32", fill_forward, 0)
    a = np.where(integers(50, 1100, 3) == 0, np.arange(1100)[:, None], 0)
    filled = np.maximum.accumulate(a)
    assert_equal(tirx.run(source, [a, a[0]], outputs=2), filled, filled[-1])


def test_a_running_sum_of_narrow_floats_rounds_once(tirx):
    add = "%after = arith.addf %before, %next : bf16"
    a = np.array([256.0] + [0.5] * 99)
    run = tirx.run(
        scan("tensor<100xbf16>", "tensor<bf16>", "bf16", add, 0), [a, a[0, ...]], outputs=2
    )
    assert np.abs(run.outputs[0] - a.cumsum()).max() <= 1


def test_a_scatter_applies_its_windows_in_order(tirx):
    x, windows, places = "tensor<?x9xi32>", "tensor<?x2x3xi32>", "tensor<?x2xi64>"
    body = f"""
      %r0 = tm_tensor.scatter {{dimension_map = array<i64: 1, 0>}} unique_indices(false)
          ins(%b, %c : {windows}, {places}) outs(%a : {x}) {{
      ^bb0(%new: i32, %old: i32):
        %difference = arith.subi %new, %old : i32
        tm_tensor.yield %difference : i32
      }} -> {x}"""
    a, b, c = integers(99, 8, 9), integers(99, 12, 2, 3), integers(8, 12, 2)
    expected = np.pad(a, (0, 3))
    for window, (column, row) in zip(b, c, strict=True):
        part = expected[row : row + 2, column : column + 3]
        part[:] = window - part
    assert_equal(tirx.run(function([x, windows, places], [x], body), [a, b, c]), expected[:8, :9])


@pytest.mark.parametrize("predicate", ["ole", "olt"])
def test_a_sort_is_stable_and_puts_nan_last(tirx, predicate):
    x, tags = "tensor<3x?xf32>", "tensor<3x?xi32>"
    body = f"""
      %r0, %r1 = tm_tensor.sort dimension(1) outs(%a, %b : {x}, {tags}) {{
      ^bb0(%left: f32, %right: f32, %left_tag: i32, %right_tag: i32):
        %in_order = arith.cmpf {predicate}, %left, %right : f32
        tm_tensor.yield %in_order : i1
      }} -> {x}, {tags}"""
    a = np.array([-np.inf, -2, 0, 0.5, 7, np.inf, np.nan])[integers(7, 3, 45)]
    run = tirx.run(function([x, tags], [x, tags], body), [a, np.indices(a.shape)[1]], outputs=2)
    assert_equal(run, np.sort(a), np.argsort(a, kind="stable"))


def test_unsigned_arguments_and_results_stay_unsigned_to_the_caller(tirx):
    x, signless = "tensor<4xui8>", "tensor<4xi8>"
    body = f"""
      %bits = builtin.unrealized_conversion_cast %a : {x} to {signless}
      %r0 = arith.addi %bits, %bits : {signless}
      %r1 = builtin.unrealized_conversion_cast %r0 : {signless} to {x}"""
    a = np.array([1, 100, 200, 255], np.uint8)
    run = tirx.run(function([x], [signless, x], body), [a], outputs=2)
    assert_equal(run, [2, -56, -112, -2], [2, 200, 144, 254])


def test_assertions_on_sizes_fail_the_launch_also_from_inside_a_body(tirx, tmp_path):
    x = "tensor<?xi32>"
    body = f"""
      %r0 = linalg.map ins(%a : {x}) outs(%a : {x}) (%row: i32, %old: i32) {{
        %c0 = arith.constant 0 : index
        %c3 = arith.constant 3 : index
        %size = tensor.dim %b, %c0 : {x}
        %is_long = arith.cmpi uge, %size, %c3 : index
        cf.assert %is_long, "the table is too short"
        %at = arith.index_cast %row : i32 to index
        %is_inside = arith.cmpi ult, %at, %size : index
        cf.assert %is_inside, "no such row"
        %found = tensor.extract %b[%at] : {x}
        linalg.yield %found : i32
      }}"""
    source, rows, table = function([x, x], [x], body), np.array([2, 0, 9]), np.array([5, 6, 7])
    assert_equal(tirx.run(source, [rows, table]), [7, 5, 0])
    assert_equal(tirx.run(source, [rows[:0], table[:2]]), [])
    done = tirx.try_run(tmp_path, source, [rows, table[:2]])
    assert done.returncode == 1
    assert "the table is too short; 'arg0' is 3, 'arg1' is 2" in done.stderr


def test_one_lookup_outside_its_table_gives_zero(tirx):
    x, table = "tensor<1xi32>", "tensor<3xi32>"
    body = f"""
      %r0 = linalg.map ins(%a : {x}) outs(%a : {x}) (%row: i32, %old: i32) {{
        %at = arith.index_cast %row : i32 to index
        %found = tensor.extract %b[%at] : {table}
        linalg.yield %found : i32
      }}"""
    for row, expected in [(1, 6), (3, 0), (-1, 0)]:
        run = tirx.run(function([x, table], [x], body), [np.array([row]), np.array([5, 6, 7])])
        assert_equal(run, [expected])


def test_a_size_computed_in_floats(tirx):
    x = "tensor<?xi64>"
    body = f"""
      %whole = arith.sitofp %a : i64 to f64
      %steps = arith.divf %whole, %b : f64
      %more = arith.addf %steps, %b : f64
      %up = math.ceil %more : f64
      %square = arith.mulf %b, %b : f64
      %down = math.floor %square : f64
      %length = arith.subf %up, %down : f64
      %count = arith.fptosi %length : f64 to i64
      %size = arith.index_cast %count : i64 to index
      %r0 = tensor.splat %count[%size] : {x}"""
    for a, b in [(10, 1.5), (-9, -0.25), (0, 0.5)]:
        count = math.ceil(a / b + b) - math.floor(b * b)
        assert_equal(tirx.run(function(["i64", "f64"], [x], body), [a, b]), [count] * count)


def test_the_host_compares_floats(tirx):
    relations = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
    predicates = [kind + name for kind in "ou" for name in relations] + ["ord", "uno"]
    lines = [f"%p{i} = arith.cmpf {name}, %a, %b : f64" for i, name in enumerate(predicates)]
    result = f"tensor<{len(predicates)}xi1>"
    names = ", ".join(f"%p{i}" for i in range(len(predicates)))
    body = "\n".join([*lines, f"%r0 = tensor.from_elements {names} : {result}"])
    source = function(["f64", "f64"], [result], body)
    assert "flt" in tirx.call("tirx-run", tirx.emit(source, "ptx"), "--print-plan").stdout
    for a, b in [(1.0, 2.0), (2.0, -2.0), (0.0, -0.0), (math.nan, 1.0)]:
        is_nan = math.isnan(a)
        holds = [relation(a, b) for relation in relations.values()]
        ordered, unordered = [x and not is_nan for x in holds], [x or is_nan for x in holds]
        assert_equal(tirx.run(source, [a, b]), [*ordered, *unordered, not is_nan, is_nan])


def test_a_fill_of_an_argument_gives_a_new_tensor(tirx):
    x = "tensor<2x3xf32>"
    body = f"""
      %one = arith.constant 1.0 : f32
      %r0 = linalg.fill ins(%one : f32) outs(%a : {x}) -> {x}"""
    assert_equal(tirx.run(function([x], [x], body), normal("f32", (2, 3))), np.ones((2, 3)))


def test_an_expansion_may_state_a_size_that_its_type_leaves_dynamic(tirx):
    x, flat, y = "tensor<?x?x?xi32>", "tensor<?xi32>", "tensor<?x?xi32>"
    body = f"""
      %c0 = arith.constant 0 : index
      %rows = tensor.dim %a, %c0 : {x}
      %flat = tensor.collapse_shape %a [[0, 1, 2]] : {x} into {flat}
      %r0 = tensor.expand_shape %flat [[0, 1]] output_shape [%rows, 4] : {flat} into {y}"""
    a = integers(99, 3, 2, 2)
    assert_equal(tirx.run(function([x], [y], body), [a]), a.reshape(3, 4))


def test_the_parts_of_a_concatenation_must_agree_in_their_other_sizes(tirx, tmp_path):
    x = "tensor<?x?xi32>"
    source = function([x, x], [x], f"%r0 = tensor.concat dim(0) %a, %b : ({x}, {x}) -> {x}")
    a, b = integers(99, 2, 5), integers(99, 3, 5)
    assert_equal(tirx.run(source, [a, b]), np.concatenate([a, b]))
    done = tirx.try_run(tmp_path, source, [a, integers(99, 3, 4)])
    assert done.returncode == 1
    assert "dimension 1 of argument 1 must equal dimension 1 of argument 0" in done.stderr


@pytest.mark.parametrize("result", ["tensor<?x5xi32>", "tensor<6x?xi32>"])
def test_a_concatenation_must_have_the_static_sizes_of_its_type(tirx, tmp_path, result):
    x = "tensor<?x?xi32>"
    body = f"%r0 = tensor.concat dim(0) %a, %b : ({x}, {x}) -> {result}"
    source, a = function([x, x], [result], body), integers(99, 3, 5)
    assert_equal(tirx.run(source, [a, a]), np.concatenate([a, a]))
    done = tirx.try_run(tmp_path, source, [a[:2, :4], a[:, :4]])
    assert done.returncode == 1
    assert "must equal that of the parts that it concatenates" in done.stderr


def test_an_unused_global_may_be_unsigned(tirx):
    x, table = "tensor<2xi32>", "tensor<2xui8>"
    body = f"%table = ml_program.global_load @table : {table}\n%r0 = arith.addi %a, %a : {x}"
    source = f"ml_program.global private @table(dense<200> : {table}) : {table}\n"
    assert_equal(tirx.run(source + function([x], [x], body), [np.arange(2)]), [0, 2])
