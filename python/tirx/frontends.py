"""Programs from JAX and PyTorch. Their own packages lower them to linalg."""

import dataclasses
import importlib
from collections.abc import Callable, Sequence
from typing import Any, Unpack

from tirx import _arrays
from tirx.errors import ArgumentError, CompileError
from tirx.function import Options, Program

_STABLEHLO_TO_LINALG = (
    "builtin.module(func.func(chlo-legalize-to-stablehlo),stablehlo-legalize-to-linalg)"
)


@dataclasses.dataclass(frozen=True)
class Traced:
    """Takes and returns the nested arrays of the original function. `program` takes the leaves."""

    program: Program
    _flatten: Callable[[tuple[Any, ...]], Sequence[Any]]
    _unflatten: Callable[[Sequence[Any]], Any]

    def __call__(self, *arguments: Any) -> Any:
        results = self.program(*self._flatten(arguments))
        return self._unflatten([results] if len(self.program.results) == 1 else results or [])

    def emit(self, stage: str, arch: str | None = None, *, assume: str = "") -> Any:
        return self.program.emit(stage, arch, assume=assume)


def _require(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"this needs the package '{package}': {error}") from error


def _check_structure(given: object, expected: object) -> None:
    if given != expected:
        raise ArgumentError(f"expected arguments nested as {expected}, got {given}")


def _name_of(function: object) -> str:
    return f"<{getattr(function, '__name__', type(function).__name__)}>"


def from_jax(function: Callable[..., Any], *examples: Any, **options: Unpack[Options]) -> Traced:
    """Compiles a function for arguments with the types and shapes of `examples`."""
    jax = _require("jax", "jax")
    passes = _require("jaxlib.mlir.passmanager", "jaxlib")
    _require("jaxlib.mlir.dialects.stablehlo", "jaxlib").register_stablehlo_passes()

    leaves, structure = jax.tree.flatten(examples)
    types = [jax.ShapeDtypeStruct(jax.numpy.shape(x), jax.numpy.result_type(x)) for x in leaves]
    traced = jax.jit(function, keep_unused=True).trace(*structure.unflatten(types))
    lowered = traced.lower(lowering_platforms=("cpu",))  # a GPU's lowering calls its libraries
    module = lowered.compiler_ir().operation.clone()  # JAX keeps the original in its cache
    with module.context:
        try:
            passes.PassManager.parse(_STABLEHLO_TO_LINALG).run(module.operation)
        except _require("jaxlib.mlir.ir", "jaxlib").MLIRError as error:
            raise CompileError(f"JAX cannot lower this to linalg: {error}") from None
    program = Program(str(module), _name_of(function), options)

    def flatten(arguments: tuple[Any, ...]) -> list[Any]:
        leaves, given = jax.tree.flatten(arguments)
        _check_structure(given, structure)
        like = next((leaf for leaf in leaves if isinstance(leaf, jax.Array)), None)
        for index, operand in enumerate(program.arguments):
            if not operand.shape and not hasattr(leaves[index], "__dlpack__"):
                leaves[index] = _scalar_array(leaves[index], operand.element)
                if like is not None:
                    leaves[index] = jax.device_put(leaves[index], like.device)
        return list(leaves)

    return Traced(program, flatten, jax.tree.structure(lowered.out_info).unflatten)


def _scalar_array(number: object, element: str) -> Any:
    array = _arrays.allocate_numpy((), element)
    array[()] = number
    return array


def from_torch(
    function: Callable[..., Any],
    *examples: Any,
    dynamic_shapes: Any = None,
    **options: Unpack[Options],
) -> Traced:
    """Compiles a module or a function for tensors with the types and shapes of `examples`.

    A module's weights become constants. `dynamic_shapes` is that of torch.export.export, with an
    entry for each example.
    """
    torch = _require("torch", "torch")
    trees = _require("torch.utils._pytree", "torch")
    fx = _require("torch_mlir.fx", "torch-mlir")

    leaves, structure = trees.tree_flatten(examples)
    for index, leaf in enumerate(leaves):
        if not isinstance(leaf, torch.Tensor):
            raise ArgumentError(
                f"argument 'arg{index}': expected a tensor, got {type(leaf).__name__}; "
                "bind other values with functools.partial"
            )
    module = function
    if not isinstance(function, torch.nn.Module):
        methods = {"forward": lambda _, *arguments: function(*arguments)}
        module = type("Function", (torch.nn.Module,), methods)()
        dynamic_shapes = dynamic_shapes and (tuple(dynamic_shapes),)  # all are one *arguments
    exported = torch.export.export(module, examples, dynamic_shapes=dynamic_shapes)
    signature = exported.run_decompositions({}).graph_signature
    if changed := [
        *signature.user_inputs_to_mutate.values(),
        *signature.buffers_to_mutate.values(),
    ]:
        raise CompileError(f"it changes '{changed[0]}' in place; a module may need .eval()")
    text = str(fx.export_and_import(exported, output_type="linalg-on-tensors"))
    program = Program(text, _name_of(function), options)

    def flatten(arguments: tuple[Any, ...]) -> list[Any]:
        leaves, given = trees.tree_flatten(arguments)
        _check_structure(given, structure)
        return list(leaves)

    return Traced(program, flatten, exported.call_spec.out_spec.unflatten)
