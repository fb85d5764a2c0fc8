"""The general rules of fusion and tiling, on linalg that is not a plain contraction."""

import numpy as np
from harness import assert_close, normal, rounded


def function(arguments, results, body):
    """A function of %a, %b and so on, whose body defines the results %r0, %r1 and so on."""
    parameters = ", ".join(f"%{chr(ord('a') + i)}: {t}" for i, t in enumerate(arguments))
    names = ", ".join(f"%r{i}" for i in range(len(results)))
    types = ", ".join(results)
    return f"func.func @main({parameters}) -> ({types}) {{\n{body}\nreturn {names} : {types}\n}}"


def test_padding_of_a_fused_producer_is_masked(tirx):
    a, b, c = "tensor<70x100xbf16>", "tensor<100x40xbf16>", "tensor<70x40xf32>"
    body = f"""
      %one = arith.constant dense<1.0> : {b}
      %x = math.exp %a : {a}
      %y = arith.divf %one, %b : {b}
      %r0 = linalg.matmul ins(%x, %y : {a}, {b}) outs(%c : {c}) -> {c}"""
    x, y, z = normal("bf16", (70, 100), (100, 40), (70, 40))
    y = rounded(np.abs(y) + 1, "bf16")
    result = tirx.run(function([a, b, c], [c], body), [x, y, z]).output
    assert_close(result, z + np.exp(x) @ (1 / y), "bf16")


def test_product_starts_from_a_broadcast_and_has_two_results(tirx):
    a, bias, c, t = (f"tensor<{shape}xf16>" for shape in ["136x72", "72", "136x72", "72x136"])
    b = "tensor<72x72xf16>"
    body = f"""
      %empty = tensor.empty() : {c}
      %init = linalg.broadcast ins(%c : {bias}) outs(%empty : {c}) dimensions = [0]
      %r0 = linalg.matmul ins(%a, %b : {a}, {b}) outs(%init : {c}) -> {c}
      %magnitude = math.absf %r0 : {c}
      %turned = tensor.empty() : {t}
      %r1 = linalg.transpose ins(%magnitude : {c}) outs(%turned : {t}) permutation = [1, 0]"""
    x, y, z = normal("f16", (136, 72), (72, 72), (72,))
    run = tirx.run(function([a, b, bias], [c, t], body), [x, y, z], outputs=2)
    assert len(run.kernels) == 1
    assert_close(run.outputs[0], x @ y + z, "f16")
    assert_close(run.outputs[1], np.abs(x @ y + z).T, "f16")


def test_fill_of_a_memref_is_the_start_of_the_sum(tirx):
    t = "memref<?x?xf32>"
    source = f"""func.func @main(%a: {t}, %b: {t}, %start: f32, %c: {t}) {{
      linalg.fill ins(%start : f32) outs(%c : {t})
      linalg.matmul ins(%a, %b : {t}, {t}) outs(%c : {t})
      return
    }}"""
    x, y = normal("f32", (30, 20), (20, 50))
    run = tirx.run(source, [x, y, 2.5, np.full((30, 50), np.nan)])
    assert_close(run.output, x @ y + 2.5, "f32")


def test_reductions_along_any_dimensions(tirx):
    x = "tensor<?x37x?xi32>"
    results = ["tensor<37x?xi32>", "tensor<?x?xi32>", "tensor<37xi32>"]
    body = f"""
      %r0 = linalg.reduce {{ arith.maxsi }} ins(%a : {x}) outs(%b : {results[0]}) dimensions = [0]
      %r1 = linalg.reduce {{ arith.addi }} ins(%a : {x}) outs(%c : {results[1]}) dimensions = [1]
      %r2 = linalg.reduce {{ arith.minsi }} ins(%a : {x}) outs(%d : {results[2]})
          dimensions = [0, 2]"""
    random = np.random.default_rng(0)
    shapes = [(5, 37, 70), (37, 70), (5, 70), (37,)]
    a, b, c, d = (random.integers(-999, 0, shape, np.int32) for shape in shapes)
    run = tirx.run(function([x, *results], results, body), [a, b, c, d + 500], outputs=3)
    np.testing.assert_array_equal(run.outputs[0], np.maximum(a.max(0), b))
    np.testing.assert_array_equal(run.outputs[1], a.sum(1) + c)
    np.testing.assert_array_equal(run.outputs[2], np.minimum(a.min((0, 2)), d + 500))


def test_long_reductions_are_split(tirx):
    x, y = "tensor<3x140001xf32>", "tensor<3xf32>"
    body = f"%r0 = linalg.reduce {{ arith.maximumf }} ins(%a : {x}) outs(%b : {y}) dimensions = [1]"
    a, b = -np.abs(normal("f32", (3, 140001))[0]) - 1, np.array([-9, 0.5, -9])
    run = tirx.run(function([x, y], [y], body), [a, b])
    assert len(run.kernels) == 2
    assert_close(run.output, np.maximum(a.max(1), b), "f32")


def test_argmax_takes_its_steps_in_order(tirx):
    x, peaks, places = "tensor<300x21xf32>", "tensor<300xf32>", "tensor<300xi64>"
    body = f"""
      %lowest = arith.constant dense<0xFF800000> : {peaks}
      %none = arith.constant dense<-1> : {places}
      %r0, %r1 = linalg.generic {{
          indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>,
                           affine_map<(i, j) -> (i)>],
          iterator_types = ["parallel", "reduction"]}}
          ins(%a : {x}) outs(%lowest, %none : {peaks}, {places}) {{
      ^bb0(%value: f32, %peak: f32, %place: i64):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i64
        %higher = arith.cmpf ogt, %value, %peak : f32
        %new_peak = arith.maximumf %value, %peak : f32
        %new_place = arith.select %higher, %here, %place : i64
        linalg.yield %new_peak, %new_place : f32, i64
      }} -> ({peaks}, {places})"""
    a = np.random.default_rng(0).integers(0, 9, (300, 21)).astype(np.float32)
    run = tirx.run(function([x], [peaks, places], body), [a], outputs=2)
    np.testing.assert_array_equal(run.outputs[0], a.max(1))
    np.testing.assert_array_equal(run.outputs[1], a.argmax(1))


def test_padded_strided_convolution(tirx):
    x, padded = "tensor<2x9x20x24xf16>", "tensor<2x11x22x24xf16>"
    w, y = "tensor<3x3x24x16xf16>", "tensor<2x9x10x16xf32>"
    body = f"""
      %zero = arith.constant 0.0 : f16
      %padded = tensor.pad %a low[0, 1, 1, 0] high[0, 1, 1, 0] {{
      ^bb0(%n: index, %i: index, %j: index, %k: index):
        tensor.yield %zero : f16
      }} : {x} to {padded}
      %init = arith.constant dense<0.0> : {y}
      %r0 = linalg.conv_2d_nhwc_hwcf {{strides = dense<[1, 2]> : tensor<2xi64>}}
          ins(%padded, %b : {padded}, {w}) outs(%init : {y}) -> {y}"""
    a, b = normal("f16", (2, 9, 20, 24), (3, 3, 24, 16))
    wide = np.pad(a, [(0, 0), (1, 1), (1, 1), (0, 0)])
    expected = sum(wide[:, i : i + 9, j : j + 20 : 2] @ b[i, j] for i, j in np.ndindex(3, 3))
    assert_close(tirx.run(function([x, w], [y], body), [a, b]).output, expected, "f16")


def test_reshapes_slices_and_concatenation_of_strided_arguments(tirx):
    x, flat, part = "tensor<6x10xi16>", "tensor<60xi16>", "tensor<3x4xi16>"
    joined, cube = "tensor<3x8xi16>", "tensor<2x3x10xi16>"
    body = f"""
      %r0 = tensor.collapse_shape %a [[0, 1]] : {x} into {flat}
      %even = tensor.extract_slice %a[0, 1] [3, 4] [2, 2] : {x} to {part}
      %corner = tensor.extract_slice %a[3, 6] [3, 4] [1, 1] : {x} to {part}
      %r1 = tensor.concat dim(1) %even, %corner : ({part}, {part}) -> {joined}
      %r2 = tensor.expand_shape %a [[0, 1], [2]] output_shape [2, 3, 10] : {x} into {cube}
      %r3 = tensor.insert_slice %corner into %a[1, 2] [3, 4] [1, 1] : {part} into {x}"""
    a = np.arange(60, dtype=np.int16).reshape(6, 10)
    source = function([x], [flat, joined, cube, x], body)
    run = tirx.run(source, [a], outputs=4, views={"arg0": "transposed,offset=3"})
    inserted = a.copy()
    inserted[1:4, 2:6] = a[3:, 6:]
    expected = [a.ravel(), np.hstack([a[::2, 1:9:2], a[3:, 6:]]), a.reshape(2, 3, 10), inserted]
    for actual, wanted in zip(run.outputs, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


def test_guarded_extract_and_division_ignore_the_padding(tirx):
    x = "tensor<100xi32>"
    body = f"""
      %r0 = linalg.generic {{
          indexing_maps = [affine_map<(i) -> (99 - i)>, affine_map<(i) -> (i)>],
          iterator_types = ["parallel"]}} ins(%a : {x}) outs(%b : {x}) {{
      ^bb0(%divisor: i32, %old: i32):
        %c50 = arith.constant 50 : index
        %i = linalg.index 0 : index
        %late = arith.cmpi uge, %i, %c50 : index
        %dividend = scf.if %late -> i32 {{
          %earlier = arith.subi %i, %c50 : index
          %value = tensor.extract %b[%earlier] : {x}
          scf.yield %value : i32
        }} else {{
          scf.yield %old : i32
        }}
        %quotient = arith.divsi %dividend, %divisor : i32
        linalg.yield %quotient : i32
      }} -> {x}"""
    random = np.random.default_rng(0)
    a, b = random.integers(1, 9, 100, np.int32), random.integers(0, 999, 100, np.int32)
    result = tirx.run(function([x, x], [x], body), [a, b]).output
    np.testing.assert_array_equal(result, np.tile(b[:50], 2) // a[::-1])


def test_loop_in_a_body_and_rare_math_ops(tirx):
    x, n = "tensor<70xf32>", "tensor<70xi32>"
    body = f"""
      %r0, %r1 = linalg.generic {{
          indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>,
                           affine_map<(i) -> (i)>],
          iterator_types = ["parallel"]}} ins(%a, %b : {x}, {n}) outs(%a, %c : {x}, {n}) {{
      ^bb0(%x: f32, %base: i32, %unused: f32, %exponent: i32):
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c3 = arith.constant 3 : index
        %one = arith.constant 1.0 : f32
        %folded = scf.for %i = %c0 to %c3 step %c1 iter_args(%angle = %one) -> f32 {{
          %sine, %cosine = math.sincos %angle : f32
          %scaled = arith.mulf %sine, %x : f32
          %next = arith.subf %scaled, %cosine : f32
          scf.yield %next : f32
        }}
        %is_normal = math.isnormal %x : f32
        %y = arith.select %is_normal, %folded, %one : f32
        %power = math.ipowi %base, %exponent : i32
        linalg.yield %y, %power : f32, i32
      }} -> ({x}, {n})"""
    (a,) = normal("f32", (70,))
    angle = 1
    for _ in range(3):
        angle = np.sin(angle) * a - np.cos(angle)
    a[:4], angle[:4] = [0, 1e-40, np.inf, np.nan], 1
    bases, exponents = np.meshgrid([-3, -2, -1, 1, 2, 3, 5], np.arange(-3, 7))
    arguments = [a, *(each.ravel().astype(np.int32) for each in (bases, exponents))]
    run = tirx.run(function([x, n, n], [x, n], body), arguments, outputs=2)
    assert_close(run.outputs[0], angle, "f32")
    np.testing.assert_array_equal(run.outputs[1], np.trunc((1.0 * bases) ** exponents).ravel())
