"""Translates a kernel, for the types of its arguments, to the text of an MLIR function."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tirx.errors import CompileError
from tirx.function import BufferType, ScalarType
from tirx.language import dtypes
from tirx.language.arrays import Array
from tirx.language.builder import Builder, building, listed, quoted, region
from tirx.language.calls import Helper
from tirx.language.conversion import described
from tirx.language.pruning import pruned
from tirx.language.tile import Tile

MAX_NOTES = 8


def _argument(b: Builder, given: object) -> Any:
    if isinstance(given, ScalarType):
        kind = dtypes.BY_ELEMENT[given.element].kind
        python = {"bool": dtypes.PYTHON_BOOL, "float": dtypes.PYTHON_FLOAT}
        return Tile(b.new_name(), python.get(kind, dtypes.PYTHON_INT))
    if isinstance(given, BufferType):
        layout = re.search(r", strided<.*>(?=>)", str(given))
        dtype = dtypes.BY_ELEMENT[given.element]
        return Array(b.new_name(), dtype, given.shape, layout[0] if layout else "")
    return given


def _declared(value: Tile | Array) -> str:
    return value._type + (" {tile.unsigned}" if value.dtype.kind == "uint" else "")


def _results(b: Builder, returned: Any) -> Sequence[Array]:
    arrays = [] if returned is None else returned if isinstance(returned, tuple) else [returned]
    for position, array in enumerate(arrays):
        if not isinstance(array, Array) or not array._is_new:
            what = "an argument" if isinstance(array, Array) else described(array)
            raise TypeError(f"a kernel returns only arrays from tl.empty, not: {what}")
        if any(array is other for other in arrays[:position]):
            raise ValueError("a kernel cannot return one array twice")
    lines = b.blocks[0].lines
    for array in arrays:
        old, new = f"{array._name} = memref.alloc", f"{array._name} = tile.result"
        lines[:] = [new + line[len(old) :] if line.startswith(old) else line for line in lines]
    return arrays


def _function(b: Builder, kernel: Helper, types: Mapping[str, object]) -> str:
    values = {name: _argument(b, given) for name, given in types.items()}
    parameters = [
        f"{value._name}: {_declared(value)} {b.location()}"
        for value in values.values()
        if isinstance(value, Tile | Array)
    ]
    returned = kernel.run(values)
    b.node = kernel.node if returned is None else b.last_return
    results = _results(b, returned)
    b.node = kernel.node
    operands = f" {listed([r._name for r in results])} : {listed([r._type for r in results])}"
    b.op("return" + (operands if results else ""))
    header = f"func.func @{quoted(b.name)}({listed(parameters)})"
    header += f" -> ({listed([_declared(result) for result in results])})" if results else ""
    return f"{header} {region(b.blocks[0])} {b.location()}\n"


def translate(name: str, kernel: Helper, types: Mapping[str, object]) -> str:
    """`types` holds a type for each run-time parameter, and the value of each other."""
    b = Builder(name, kernel.source, kernel.node)
    try:
        with building(b):
            return pruned(_function(b, kernel, types))
    except Exception as error:
        message = str(error) or type(error).__name__
        if isinstance(error, RecursionError) and "maximum recursion" in message:
            message = "the code nests too deeply here"
        elif isinstance(error, KeyError):
            message = f"there is no key {message}"
        notes = [caller.report("note", "called from") for caller in b.callers[::-1][:MAX_NOTES]]
        raise CompileError("\n".join([b.position.report("error", message), *notes])) from None
