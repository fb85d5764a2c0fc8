"""IR that MLIR's own Python bindings build. torch-mlir's wheel holds them, from a later MLIR."""

import numpy as np
import pytest
from harness import assert_close, normal
from torch_mlir import ir
from torch_mlir.dialects import arith, func, linalg, tensor, transform
from torch_mlir.dialects.transform import structured


@pytest.fixture
def module():
    with ir.Context() as context, ir.Location.unknown():
        context.allow_unregistered_dialects = True
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            yield module


def generic_form(module):
    assert module.operation.verify()
    return module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)


def add_product_of_any_height(n, k):
    f16, f32, rows = ir.F16Type.get(), ir.F32Type.get(), ir.ShapedType.get_dynamic_size()

    @func.FuncOp.from_py_func(
        ir.RankedTensorType.get([rows, k], f16), ir.RankedTensorType.get([k, n], f16)
    )
    def product(a, b):
        m = tensor.dim(a, arith.constant(ir.IndexType.get(), 0))
        zeros = linalg.fill(arith.constant(f32, 0.0), outs=[tensor.empty([m, n], f32)])
        return linalg.matmul(a, b, outs=[zeros])


@pytest.mark.parametrize("form", ["generic", "bytecode"])
def test_linalg(tirx, module, tmp_path, form):
    add_product_of_any_height(136, 96)
    source = tmp_path / "product.mlir"
    if form == "generic":
        source.write_text(generic_form(module))
    else:
        with source.open("wb") as file:
            module.operation.write_bytecode(file)

    a, b = normal("f16", (150, 96), (96, 136))
    assert_close(tirx.run(source, [a, b]).output, a @ b, "f32")


def test_a_transform_script(tirx, module):
    add_product_of_any_height(136, 96)
    module.operation.attributes["transform.with_named_sequence"] = ir.UnitAttr.get()
    any_op, any_parameter = transform.AnyOpType.get(), transform.AnyParamType.get()
    script = transform.NamedSequenceOp(
        "__transform_main", [any_op], [], arg_attrs=[{"transform.readonly": ir.UnitAttr.get()}]
    )
    with ir.InsertionPoint(script.body):
        products = structured.MatchOp.match_op_names(script.bodyTarget, ["linalg.matmul"])
        schedule = ir.StringAttr.get("tile=128x64x32,consumers=1")
        parameter = transform.ParamConstantOp(any_parameter, schedule)
        transform.AnnotateOp(products, "tile.schedule", param=parameter)
        transform.YieldOp()

    flags = [f"--arch={tirx.arch}", "--transform-interpreter", "--emit=tile"]
    done = tirx.call("tirx-opt", tirx.file(generic_form(module)), *flags)
    assert "tensor<128x32xf16>, tensor<32x64xf16>" in done.stdout, done.stderr
    a, b = normal("f16", (150, 96), (96, 136))
    assert_close(tirx.run(done.stdout, [a, b]).output, a @ b, "f32")


def test_tile_ops_that_the_bindings_do_not_know(tirx, module):
    f32 = ir.F32Type.get()

    def tile_op(mnemonic, operands, results=(), **attributes):
        return ir.Operation.create(f"tile.{mnemonic}", list(results), operands, attributes).results

    @func.FuncOp.from_py_func(ir.MemRefType.get([20, 100], f32))
    def row_peaks(x):
        origin = arith.constant(ir.IndexType.get(), 0)
        (y,) = tile_op("result", [], [ir.MemRefType.get([20], f32)])
        whole, column = (ir.RankedTensorType.get(shape, f32) for shape in ([32, 128], [32]))
        (tile,) = tile_op("load", [x, origin, origin], [whole], pad=ir.FloatAttr.get(f32, -np.inf))
        axis = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), 1)
        (peaks,) = tile_op("reduce", [tile], [column], kind=ir.StringAttr.get("max"), axis=axis)
        tile_op("store", [peaks, y, origin])
        return y

    values = -np.abs(*normal("f32", (20, 100)))
    np.testing.assert_array_equal(tirx.run(generic_form(module), [values]).output, values.max(1))
