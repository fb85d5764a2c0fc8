"""The decorator, which makes a Python function callable on arrays."""

import ast
import functools
import inspect
import linecache
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Annotated, Any, NoReturn, TypeAlias, Unpack, overload

from tirx.errors import CompileError
from tirx.function import REQUIRED, Function, Options, Parameter
from tirx.language import calls, source
from tirx.language.arrays import Array
from tirx.language.translate import translate

constexpr: TypeAlias = Annotated[Any, "constant"]
"""Annotates a parameter whose value is known when compiling."""

StaticArray: TypeAlias = Annotated[Array, "shaped"]
"""Annotates an array whose shape is known when compiling."""


def _parameter(given: inspect.Parameter) -> Parameter:
    default = REQUIRED if given.default is given.empty else given.default
    # Under `from __future__ import annotations`, an annotation is its own text.
    text = given.annotation.rpartition(".")[2] if isinstance(given.annotation, str) else None
    if given.annotation is constexpr or text == "constexpr":
        return Parameter(given.name, "constant", default)
    is_shaped = given.annotation is StaticArray or text == "StaticArray"
    return Parameter(given.name, "shaped" if is_shaped else "value", default)


class Kernel(Function):
    """A function under `@tirx.kernel`. A call compiles it for new types and constants."""

    def __init__(self, function: Callable[..., Any], **options: Unpack[Options]) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"tirx.kernel needs a Python function, not {type(function).__name__}")
        linecache.checkcache(function.__code__.co_filename)
        self._function, self._source = function, source.read_source(function)
        self.__name__, self.__doc__ = function.__name__, function.__doc__
        given = inspect.signature(function, follow_wrapped=False).parameters.values()
        if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in given):
            self._refuse(self._helper.node, "a kernel cannot take *args or **kwargs; a helper can")
        parameters = [_parameter(each) for each in given]
        super().__init__(function.__name__, parameters, self._translate, **options)

    def _refuse(self, node: ast.AST, message: str) -> NoReturn:
        raise CompileError(source.Position(self._source, node).report("error", message))

    @functools.cached_property
    def _helper(self) -> calls.Helper:
        return calls.helper_of(self._function, self._source)

    def _translate(self, types: Sequence[object]) -> str:
        names = [parameter.name for parameter in self.parameters]
        return translate(self.name, self._helper, dict(zip(names, types, strict=True)))

    def __getitem__(self, grid: object) -> NoReturn:
        raise TypeError(
            f"'{self.name}' states its own grid, as in 'for i in tl.grid(n)'; call it without one"
        )


@overload
def kernel(function: Callable[..., Any], /, **options: Unpack[Options]) -> Kernel: ...
@overload
def kernel(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(
    function: Callable[..., Any] | None = None, /, **options: Unpack[Options]
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Compiles a function written in `tirx.language`. The options are those of `tirx.compile`."""
    if function is None:
        return functools.partial(Kernel, **options)
    return Kernel(function, **options)
