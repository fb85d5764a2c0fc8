"""Calls in a kernel: helpers are inlined, and Python's built-ins learn about run-time values."""

import ast
import functools
import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

from tirx.language import control, conversion, dtypes, expressions, functions, source, statements
from tirx.language.arrays import Array
from tirx.language.barriers import Barriers, Channel
from tirx.language.buffers import Buffer
from tirx.language.builder import OutsideKernelError, builder, building
from tirx.language.frames import Frame, assigned_names
from tirx.language.merging import Undefined
from tirx.language.source import Definition, Source
from tirx.language.tile import Operand, Tile

MAX_DEPTH = 32
_READING_METHODS = {"copy", "count", "get", "index", "items", "keys", "values"}


@dataclass
class Helper:
    """A function that is translated where it is called."""

    node: Definition
    source: Source
    outer: Frame | FunctionType
    signature: inspect.Signature

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        b, name = builder(), getattr(self.node, "name", "lambda")
        try:
            bound = self.signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{name}(): {error}") from None
        bound.apply_defaults()
        if len(b.callers) == MAX_DEPTH:
            raise RecursionError(
                f"calls nest more than {MAX_DEPTH} deep; a recursion must end at compile time"
            )
        b.callers.append(b.position)
        b.source, b.node = self.source, self.node
        result = self.run(dict(bound.arguments))
        b.source, b.node = b.callers.pop()
        return result

    def run(self, arguments: dict[str, Any]) -> Any:
        if isinstance(self.node, ast.Lambda):
            return expressions.evaluate(
                Frame(self.source, self.outer, (), arguments), self.node.body
            )
        names = assigned_names(self.node.body)
        frame = Frame(self.source, self.outer, names, arguments | control.RUNNING)
        statements.execute_all(frame, self.node.body)
        result = frame.variables.get(control.RESULT)
        if isinstance(result, Undefined):
            raise TypeError(f"'{self.node.name}' has no single result: {result.reason}")
        if result is not None and frame.variables[control.RETURNS] is not True:
            raise TypeError(f"'{self.node.name}' returns a value on some paths only")
        return result


def helper_of(function: FunctionType, text: Source | None = None) -> Helper:
    text = text or source.read_source(function)
    signature = inspect.signature(function, follow_wrapped=False)
    return Helper(source.parse(function.__code__, text), text, function, signature)


def define(frame: Frame, node: Definition) -> Helper:
    """A function defined inside a kernel."""
    given, kind = node.args, inspect.Parameter
    positional = [(a, kind.POSITIONAL_ONLY) for a in given.posonlyargs] + [
        (a, kind.POSITIONAL_OR_KEYWORD) for a in given.args
    ]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    entries: list[tuple[Any, ...]] = [
        *((*entry, default) for entry, default in zip(positional, defaults, strict=True)),
        (given.vararg, kind.VAR_POSITIONAL, None),
        *(
            (a, kind.KEYWORD_ONLY, d)
            for a, d in zip(given.kwonlyargs, given.kw_defaults, strict=True)
        ),
        (given.kwarg, kind.VAR_KEYWORD, None),
    ]
    parameters = [
        kind(a.arg, how, default=expressions.evaluate(frame, default) if default else kind.empty)
        for a, how, default in entries
        if a
    ]
    return Helper(node, frame.source, frame, inspect.Signature(parameters))


@dataclass
class Range:
    """A `range` with a run-time bound."""

    start: Operand
    stop: Operand
    step: Operand

    def __iter__(self) -> Iterator[int]:
        raise TypeError("a range with run-time bounds can only stand directly in a for statement")

    def __reversed__(self) -> "Range":
        start, stop, step = map(conversion.as_index, (self.start, self.stop, self.step))
        last = start + (control.trip_count(start, stop, step) - 1) * step
        return Range(last, start - step, -self.step)


def _range(*bounds: Operand) -> Range:
    if len(bounds) > 3:
        raise TypeError("range takes at most 3 arguments")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if not isinstance(step, Tile) and step == 0:
        raise ValueError("the step of a range must not be zero")
    return Range(start, stop, step)


def _extreme(name: str) -> Callable[..., Any]:
    def pair(best: Any, other: Any) -> Any:
        if conversion.shape_of(best) or conversion.shape_of(other):
            raise TypeError(f"{name} compares scalars; for tiles use tl.{name}imum or tl.{name}")
        if not has_run_time_value([best, other]):
            return {"min": min, "max": max}[name](best, other)
        if conversion.common_dtype(best, other).is_float:  # Python keeps the first beside a NaN.
            return functions.where(other < best if name == "min" else other > best, other, best)
        return (functions.minimum if name == "min" else functions.maximum)(best, other)

    def extreme(*values: Any) -> Any:
        if len(values) == 1 and isinstance(values[0], Tile):
            raise TypeError(f"{name} compares scalars; reduce a tile with tl.{name}")
        return functools.reduce(pair, values[0] if len(values) == 1 else values)

    return extreme


def _python_number(dtype: dtypes.DType) -> Callable[[Tile], Tile]:
    def convert(x: Tile) -> Tile:
        if conversion.shape_of(x):
            raise TypeError(f"only a scalar becomes a {dtype}; convert a tile with astype")
        return conversion.coerce(x, dtype)

    return convert


def _len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Array) and value.ndim else len(value)


def _any(values: Sequence[Any]) -> Any:
    return functools.reduce(operator.or_, map(control.truth, values), False)


def _refuse_print(*values: Any, **options: Any) -> None:
    raise TypeError(
        "print runs while compiling, so it takes only constants; store a value in an array"
    )


_BUILTINS: dict[object, Callable[..., Any]] = {
    range: _range,
    min: _extreme("min"),
    max: _extreme("max"),
    int: _python_number(dtypes.PYTHON_INT),
    float: _python_number(dtypes.PYTHON_FLOAT),
    bool: control.truth,
    round: lambda x: _python_number(dtypes.PYTHON_INT)(functions.rint(x)),
    len: _len,
    any: _any,
    all: lambda values: control.negation(_any([control.negation(x) for x in values])),
    print: _refuse_print,
}


def has_run_time_value(value: Any) -> bool:
    if isinstance(value, tuple | list | dict):
        return any(map(has_run_time_value, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Tile | Array | Buffer | Channel | Barriers | Helper)


def call(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    is_run_time = has_run_time_value([arguments, keywords])
    if isinstance(function, functools.partial):
        return call(function.func, [*function.args, *arguments], function.keywords | keywords)
    if isinstance(function, MethodType):
        return call(function.__func__, [function.__self__, *arguments], keywords)
    if isinstance(kernel := getattr(function, "_helper", None), Helper):
        return kernel(*arguments, **keywords)
    if isinstance(function, FunctionType) and not _is_primitive(function):
        # A function of constants is ordinary Python, unless it turns out to use the language.
        if not is_run_time:
            try:
                with building(None):
                    return function(*arguments, **keywords)
            except OutsideKernelError:
                pass
        return _inlined(function)(*arguments, **keywords)
    if function is reversed and [type(argument) for argument in arguments] == [range]:
        return arguments[0][::-1]  # It stays a loop.
    owner = getattr(function, "__self__", None)
    if isinstance(owner, list | dict | set) and function.__name__ not in _READING_METHODS:
        raise TypeError(f"a kernel cannot change a {conversion.described(owner)}; build another")
    if is_run_time and type(function).__name__ in ("ufunc", "_ArrayFunctionDispatcher"):
        raise TypeError(f"NumPy's {function.__name__} takes only constants; use tirx.language")
    if is_run_time and any(function is builtin for builtin in _BUILTINS):
        name, function = function.__name__, _BUILTINS[function]
        try:
            inspect.signature(function).bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{name}() of run-time values: {error}") from None
    return function(*arguments, **keywords)


def _is_primitive(function: FunctionType) -> bool:
    return str(function.__globals__.get("__name__")).startswith("tirx.language.")


def _inlined(function: FunctionType) -> Helper:
    known = builder().helpers
    if function not in known:
        known[function] = helper_of(function)
    helper: Helper = known[function]
    return helper
