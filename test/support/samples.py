"""Programs for the tests of the Python package."""

from built_package import ROOT

from tirx.function import Function, Parameter


def matmul_source(element="f16"):
    """Of dynamic shapes, with a result."""
    return (ROOT / "examples/gemm/matmul.mlir").read_text().replace("bf16", element)


def axpy_source(x, y, block):
    tile = f"tensor<{block}x{x.element}>"
    return f"""
func.func @axpy(%scale: {x.element}, %x: {x}, %y: {y}) {{
  %c0 = arith.constant 0 : index
  %n = memref.dim %y, %c0 : {y}
  scf.forall (%i) = (0) to (%n) step ({block}) {{
    %a = tensor.splat %scale : {tile}
    %u = tile.load %x[%i] : {x} -> {tile}
    %v = tile.load %y[%i] : {y} -> {tile}
    %product = arith.mulf %a, %u : {tile}
    %sum = arith.addf %product, %v : {tile}
    tile.store %sum, %y[%i] : {tile}, {y}
  }}
  return
}}"""


def make_axpy(**options):
    """y += scale * x, or with `wrong` a subtraction. Its `generated` lists each specialization."""

    def generate(types):
        _, x, y, block, wrong = types
        function.generated.append(types)
        source = axpy_source(x, y, block)
        return source.replace("addf", "subf") if wrong else source

    parameters = [Parameter("scale"), Parameter("x"), Parameter("y")]
    parameters += [Parameter("block", "constant", 256), Parameter("wrong", "constant", False)]
    function = Function("axpy", parameters, generate, **options)
    function.generated = []
    return function


TWO_RESULTS = """
func.func @both(%x: tensor<?xi32>, %k: i32) -> (tensor<?xi32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %ks = tensor.splat %k[%n] : tensor<?xi32>
  %sum = arith.addi %x, %ks : tensor<?xi32>
  %float = arith.sitofp %x : tensor<?xi32> to tensor<?xf32>
  return %sum, %float : tensor<?xi32>, tensor<?xf32>
}"""
