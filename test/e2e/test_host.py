"""What the host function computes, checks and views, as the launch plan carries it out."""

import operator

import numpy as np
import pytest

ANY = "strided<[?, ?], offset: ?>"


def truncated(left, right):
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


def ceiling(left, right):
    return -(-left // right)


COMPARISONS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")}
SIGNED = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divsi": truncated,
    "floordivsi": operator.floordiv,
    "ceildivsi": ceiling,
    "remsi": lambda left, right: left - right * truncated(left, right),
    "minsi": min,
    "maxsi": max,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": operator.lshift,
    "shrsi": operator.rshift,
    "cmpi eq,": operator.eq,
    "cmpi ne,": operator.ne,
    **{f"cmpi s{name},": compare for name, compare in COMPARISONS.items()},
}
UNSIGNED = {
    "divui": operator.floordiv,
    "ceildivui": ceiling,
    "remui": operator.mod,
    "minui": min,
    "maxui": max,
    "shrui": operator.rshift,
    **{f"cmpi u{name},": compare for name, compare in COMPARISONS.items()},
}


def arithmetic_program(width):
    """Applies every op on the host, and has a kernel store the values, sign-extended."""
    ops = [*SIGNED, *UNSIGNED]
    out = f"memref<{len(ops)}xi64>"
    host, kernel = [], []
    for n, op in enumerate(ops):
        right = "%shift" if op.startswith("sh") else "%right"
        widen = "extui" if "cmpi" in op else "extsi"
        narrow = "i1" if "cmpi" in op else f"i{width}"
        host.append(f"%narrow{n} = arith.{op} %left, {right} : i{width}")
        host.append(f"%wide{n} = arith.{widen} %narrow{n} : {narrow} to i64")
        kernel.append(f"%at{n} = arith.constant {n} : index")
        kernel.append(f"%tile{n} = tile.broadcast %wide{n} : i64 -> tensor<1xi64>")
        kernel.append(f"tile.store %tile{n}, %out[%at{n}] : tensor<1xi64>, {out}")
    arguments = ", ".join(f"%{name}: i{width}" for name in ("left", "right", "shift"))
    lines = [f"func.func @main({arguments}) -> {out} {{", f"%out = memref.alloc() : {out}", *host]
    return "\n".join([*lines, 'tile.launch "record" {', *kernel, "}", f"return %out : {out}", "}"])


@pytest.mark.parametrize("width", [8, 32])
def test_integer_arithmetic_wraps_and_follows_its_signedness(tirx, width):
    half = 2 ** (width - 1)
    for left, right in [(7, 2), (-7, 2), (7, -2), (-7, -7), (half - 1, half - 3), (-half, 3)]:
        expected = []
        for ops, modulus in ((SIGNED, None), (UNSIGNED, 2 * half)):
            for op, function in ops.items():
                operands = (left, 3 if op.startswith("sh") else right)
                value = function(*(x % modulus if modulus else x for x in operands))
                expected.append((value + half) % (2 * half) - half)
        assert tirx.run(arithmetic_program(width), [left, right, 3]).output.tolist() == expected


def copy_program(arguments, host, view_type):
    """Copies the first 8x16 of %view, which `host` defines, into a result of its shape."""
    return f"""
func.func @main({arguments}) -> memref<?x?xf32> {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  {host}
  %rows = memref.dim %view, %c0 : {view_type}
  %columns = memref.dim %view, %c1 : {view_type}
  %out = memref.alloc(%rows, %columns) : memref<?x?xf32>
  tile.launch "copy" {{
    %tile = tile.load %view[%c0, %c0] : {view_type} -> tensor<8x16xf32>
    tile.store %tile, %out[%c0, %c0] : tensor<8x16xf32>, memref<?x?xf32>
  }}
  return %out : memref<?x?xf32>
}}"""


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def failure(tirx, tmp_path, source, inputs, **options):
    done = tirx.try_run(tmp_path, source, inputs, **options)
    assert done.returncode == 1
    return done.stderr


def test_a_subview_that_drops_a_dimension_is_checked(tirx, tmp_path):
    whole, part = "memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>", f"memref<?x3xf32, {ANY}>"
    source = copy_program(
        f"%x: {whole}, %first: index, %count: index",
        f"%view = memref.subview %x[%first, 2, 1] [%count, 1, 3] [2, 1, 3] : {whole} to {part}",
        part,
    )
    x = counting(7, 3, 8)
    run = tirx.run(source, [x, 2, 3], views={"arg0": "offset=1,pitch=11"})
    np.testing.assert_array_equal(run.output, x[2::2, 2, 1::3])
    assert tirx.run(source, [x, 7, 0]).output.shape == (0, 3)
    for first, count in [(3, 3), (-1, 2), (0, -1)]:
        assert "reaches outside its source" in failure(tirx, tmp_path, source, [x, first, count])


def test_transpose_and_a_choice_between_buffers(tirx):
    matrix = f"memref<?x?xf32, {ANY}>"
    source = copy_program(
        f"%x: {matrix}, %y: {matrix}, %takes_x: i1",
        f"""%turned = memref.transpose %y (i, j) -> (j, i) : {matrix} to {matrix}
            %view = arith.select %takes_x, %x, %turned : {matrix}""",
        matrix,
    )
    x, y = counting(3, 5), -counting(7, 2)
    np.testing.assert_array_equal(tirx.run(source, [x, y, 1]).output, x)
    np.testing.assert_array_equal(tirx.run(source, [x, y, 0]).output, y.T)


def test_expand_shape_checks_its_sizes(tirx, tmp_path):
    flat, matrix = "memref<?xf32, strided<[?], offset: ?>>", f"memref<?x4xf32, {ANY}>"
    source = copy_program(
        f"%x: {flat}, %count: index",
        f"%view = memref.expand_shape %x [[0, 1]] output_shape [%count, 4] : {flat} into {matrix}",
        matrix,
    )
    run = tirx.run(source, [counting(12), 3], views={"arg0": "strides=2"})
    np.testing.assert_array_equal(run.output, counting(3, 4))
    assert "do not multiply" in failure(tirx, tmp_path, source, [counting(12), 4])


def test_collapse_shape_needs_evenly_spaced_rows(tirx, tmp_path):
    cube, matrix = "memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>", f"memref<?x?xf32, {ANY}>"
    source = copy_program(
        f"%x: {cube}",
        f"%view = memref.collapse_shape %x [[0, 1], [2]] : {cube} into {matrix}",
        matrix,
    )
    for shape, view in [((2, 3, 5), "pitch=9"), ((6, 1, 5), "strides=7x100x1")]:
        run = tirx.run(source, [counting(*shape)], views={"arg0": view})
        np.testing.assert_array_equal(run.output, counting(6, 5))
    gapped = {"arg0": "strides=20x5x1"}
    assert "not contiguous" in failure(tirx, tmp_path, source, [counting(2, 3, 5)], views=gapped)


def test_reinterpret_cast_counts_from_the_base(tirx):
    flat, matrix = "memref<20xf32>", f"memref<?x3xf32, {ANY}>"
    source = copy_program(
        f"%x: {flat}, %n: index",
        f"""%view = memref.reinterpret_cast %x to offset: [%n], sizes: [%n, 3], strides: [%n, %n]
              : {flat} to {matrix}""",
        matrix,
    )
    assert tirx.run(source, [counting(20), 2]).output.tolist() == [[2, 4, 6], [4, 6, 8]]


def test_assertions_fail_the_call_with_the_shapes(tirx, tmp_path):
    matrix = "memref<?x?xf32>"
    source = copy_program(
        f"%view: {matrix}",
        f"""%m = memref.dim %view, %c0 : {matrix}
            %n = memref.dim %view, %c1 : {matrix}
            %is_square = arith.cmpi eq, %m, %n : index
            cf.assert %is_square, "it must be \\"square\\"" """,
        matrix,
    )
    np.testing.assert_array_equal(tirx.run(source, [counting(3, 3)]).output, counting(3, 3))
    error = failure(tirx, tmp_path, source, [counting(3, 4)])
    assert "it must be \"square\"; 'arg0' is 3x4" in error


GUARDED = f"""
!matrix = memref<?x?xf32, {ANY}>
!tile = tensor<8x16xf32>
func.func @main(%x: !matrix, %last: memref<8x16xf32>) -> (memref<8x16xf32>, memref<1xf32>) {{
  %c0 = arith.constant 0 : index
  %corner = memref.alloc() : memref<1xf32>
  %out = memref.alloc() : memref<8x16xf32>
  %is_aligned = tile.is_aligned %x, 16 : !matrix
  scf.if %is_aligned {{
    tile.launch "direct" {{
      %tile = tile.load %x[%c0, %c0] : !matrix -> !tile
      tile.store %tile, %out[%c0, %c0] : !tile, memref<8x16xf32>
    }}
  }} else {{
    %staged = memref.alloc() : memref<8x16xf32>
    tile.launch "stage" {{
      %tile = tile.load %x[%c0, %c0] : !matrix -> !tile
      tile.store %tile, %staged[%c0, %c0] : !tile, memref<8x16xf32>
    }}
    tile.launch "unstage" {{
      %tile = tile.load %staged[%c0, %c0] : memref<8x16xf32> -> !tile
      tile.store %tile, %out[%c0, %c0] : !tile, memref<8x16xf32>
    }}
    memref.dealloc %staged : memref<8x16xf32>
  }}
  %flat = memref.collapse_shape %last [[0, 1]] : memref<8x16xf32> into memref<128xf32>
  tile.launch "corner" {{
    %one = tile.load %x[%c0, %c0] : !matrix -> tensor<1xf32>
    tile.store %one, %corner[%c0] : tensor<1xf32>, memref<1xf32>
    tile.store %one, %flat[%c0] : tensor<1xf32>, memref<128xf32>
  }}
  return %out, %corner : memref<8x16xf32>, memref<1xf32>
}}"""


@pytest.mark.parametrize(
    ("shape", "view", "is_aligned"),
    [
        ((3, 8), "offset=4,pitch=12", True),
        ((1, 8), "pitch=9", True),
        ((3, 8), "offset=2", False),
        ((3, 8), "pitch=10", False),
        ((3, 7), "pitch=8", False),
        ((4, 8), "transposed", False),
    ],
)
def test_branches_workspace_and_the_order_of_outputs(tirx, shape, view, is_aligned):
    x = 1 + counting(*shape)
    run = tirx.run(GUARDED, [x, np.zeros((8, 16))], outputs=3, views={"arg0": view})
    assert len(run.kernels) == (2 if is_aligned else 3)
    out, corner, last = run.outputs
    np.testing.assert_array_equal(out, np.pad(x, [(0, 8 - shape[0]), (0, 16 - shape[1])]))
    assert corner.tolist() == [1]
    assert last[0, 0] == last.sum() == 1
