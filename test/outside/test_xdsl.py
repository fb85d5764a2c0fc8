"""IR that xDSL builds and prints in the generic form. xDSL shares no code with MLIR."""

import io

import numpy as np
import pytest
from harness import EXAMPLES, JAX, assert_close, instructions, normal
from xdsl.builder import ImplicitBuilder
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, get_all_dialects, tensor
from xdsl.dialects.builtin import FloatAttr, MemRefType, StringAttr, TensorType, f16, f32
from xdsl.dialects.linalg import attrs as linalg_attrs
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Region
from xdsl.ir.affine import AffineMap
from xdsl.irdl import IRDLOperation, irdl_op_definition, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer


def generic_form(module):
    module.verify()
    text = io.StringIO()
    Printer(text, print_generic_format=True).print_op(module)
    return text.getvalue()


def linear_relu(m, n, k, schedule):
    result = TensorType(f16, [m, n])
    arguments = [TensorType(f16, [m, k]), TensorType(f16, [k, n]), TensorType(f16, [n])]
    function = func.FuncOp("linear_relu", (arguments, [result]))
    with ImplicitBuilder(function.body) as (x, weights, bias):
        zero = arith.ConstantOp(FloatAttr(0.0, f16)).result
        empty = tensor.EmptyOp([], result).tensor
        zeros = linalg.FillOp([zero], [empty], [result]).results[0]
        product = linalg.MatmulOp([x, weights], [zeros])
        product.attributes["tile.schedule"] = StringAttr(schedule)

        body = Region(Block(arg_types=[f16, f16, f16]))
        with ImplicitBuilder(body) as (value, offset, _):
            linalg.YieldOp(arith.MaximumfOp(arith.AddfOp(value, offset), zero))
        whole, column = AffineMap.identity(2), AffineMap.from_callable(lambda _, j: (j,))
        maps = [builtin.AffineMapAttr(each) for each in (whole, column, whole)]
        loops = [linalg_attrs.IteratorTypeAttr.parallel()] * 2
        inputs = [product.results[0], bias]
        func.ReturnOp(linalg.GenericOp(inputs, [empty], body, maps, loops, [result]))
    return builtin.ModuleOp([function])


def test_linalg_with_a_schedule(tirx):
    text = generic_form(linear_relu(200, 136, 320, "tile=128x64x32,consumers=1,split-k=1"))
    assert "tensor<128x32xf16>, tensor<32x64xf16>" in tirx.emit(text, "tile").read_text()

    x, weights, bias = normal("f16", (200, 320), (320, 136), (136,))
    run = tirx.run(text, [x, weights, bias])
    assert len(run.kernels) == 1
    assert_close(run.output, np.maximum(x @ weights + bias, 0), "f16")


def tile_op(mnemonic):
    """Declares an op of the tile dialect to xDSL, and returns a function that builds one."""

    @irdl_op_definition
    class Op(IRDLOperation):
        name = f"tile.{mnemonic}"
        inputs = var_operand_def()
        outputs = var_result_def()

    return lambda operands, results=(), **attributes: Op.create(
        operands=operands, result_types=results, attributes=attributes
    )


def test_tile_ops_that_xdsl_declares(tirx):
    output, load, reduce, store = map(tile_op, ["result", "load", "reduce", "store"])
    rows, sums = MemRefType(f32, [20, 100]), MemRefType(f32, [20])
    function = func.FuncOp("row_sums", ([rows], [sums]))
    with ImplicitBuilder(function.body) as (x,):
        origin = arith.ConstantOp.from_int_and_width(0, builtin.IndexType()).result
        y = output([], [sums]).results[0]
        tile = load([x, origin, origin], [TensorType(f32, [32, 128])]).results[0]
        axis = builtin.IntegerAttr(1, 64)
        total = reduce([tile], [TensorType(f32, [32])], kind=StringAttr("add"), axis=axis)
        store([total.results[0], y, origin])
        func.ReturnOp(y)

    (values,) = normal("f32", (20, 100))
    run = tirx.run(generic_form(builtin.ModuleOp([function])), [values])
    assert_close(run.output, values.sum(axis=1), "f32")


@pytest.mark.parametrize(
    "source",
    [JAX / "linear_gelu.mlir", JAX / "softmax.mlir", EXAMPLES / "gated_products.mlir"],
    ids=lambda path: path.stem,
)
def test_a_trip_through_xdsl_keeps_the_instructions(tirx, source):
    context = Context(allow_unregistered=True)
    for name, dialect in get_all_dialects().items():
        context.register_dialect(name, dialect)
    generic = tirx.call("tirx-opt", source, "--mlir-print-op-generic").stdout
    text = generic_form(Parser(context, generic).parse_module())
    before, after = (tirx.emit(each, "ptx").read_text() for each in (source, text))
    assert instructions(after) == instructions(before)
