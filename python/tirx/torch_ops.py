"""Kernels as torch.library custom ops, which torch.compile keeps in its graph."""

import importlib
from typing import Any

from tirx import _arrays, _launch
from tirx._runtime import Operand
from tirx.function import Launchable, Program


def _schema_type(index: int, operand: Operand) -> str:
    if not operand.is_scalar:
        return f"Tensor(a{index}!)" if operand.is_written else "Tensor"
    return "bool" if operand.element == "i1" else "float" if "f" in operand.element else "SymInt"


def torch_op(name: str, function: Launchable, /, *examples: Any, **keywords: Any) -> Any:
    """Registers `function` as the op `name`, such as "mine::add", and returns the op.

    The other arguments are those of a call, which is not run; a Program needs none. They fix the
    constants. The op takes the arrays and the scalars, of any type and shape that `function` does.
    """
    torch = importlib.import_module("torch")
    if not isinstance(function, Launchable):
        raise TypeError(f"expected a kernel or a compiled program, got {function!r}")
    if isinstance(function, Program) and not examples and not keywords:
        values: list[Any] = [None] * len(function.parameters)
    else:
        values = function._bind(examples, keywords)
    program, positions = function._choose_without_running(values), function._passed(values)
    names = [function.parameters[position].name for position in positions]
    constants = [None if position in positions else v for position, v in enumerate(values)]

    def complete(arguments: Any) -> list[Any]:
        given = dict(zip(positions, arguments, strict=True))
        return [given.get(position, value) for position, value in enumerate(constants)]

    def describe(argument: Any) -> Any:
        if isinstance(argument, torch.Tensor):
            return _arrays.TORCH.describe(argument)
        return int(argument) if isinstance(argument, torch.SymInt) else argument

    def make_fake_results(*arguments: Any) -> Any:
        if not program.results:
            return None
        described = list(map(describe, arguments))
        chosen = function._choose_without_running(complete(described))
        views = list(map(_launch.view_of, names, chosen.arguments, described))
        with _launch.naming(names, is_check=True):
            shapes = chosen._signature.result_shapes(views)
        like = _launch.leading_array(names, described)
        assert like, "PyTorch dispatches on a tensor"
        allocate = like.framework.allocator(like)
        results = tuple(map(allocate, shapes, (result.element for result in chosen.results)))
        return results if len(results) > 1 else results[0]

    operands = list(zip(names, program.arguments, strict=True))
    inputs = ", ".join(f"{_schema_type(i, operand)} {n}" for i, (n, operand) in enumerate(operands))
    count = len(program.results)
    outputs = "Tensor" if count == 1 else f"({', '.join(['Tensor'] * count)})"
    op = torch.library.custom_op(
        name,
        lambda *arguments: function(*complete(arguments)),
        mutates_args=[n for n, operand in operands if operand.is_written],
        schema=f"({inputs}) -> {outputs}",
    )
    op.register_fake(make_fake_results)
    return op
