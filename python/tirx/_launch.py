"""Runs a loaded program on any arrays. The launcher, in C, does the common case without this."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from tirx import _arrays, _diagnostics, _native
from tirx._arrays import Array
from tirx._runtime import ELEMENT_NUMBERS, Device, Executable, Operand, View
from tirx.errors import ArgumentError, LaunchError

Value = Array | bool | int | float | None
KEPT_ALIGNMENT = 16  # a copy is as aligned for TMA as the original


def refuse(name: str, problem: object) -> NoReturn:
    raise ArgumentError(f"argument '{name}': {problem}") from None


def read(name: str, value: object) -> Value:
    try:
        return _arrays.read(value)
    except (ValueError, BufferError, RuntimeError) as problem:
        refuse(name, problem)


def leading_array(names: Sequence[str], values: Sequence[object]) -> Array | None:
    """The first array, which decides the device, the stream and the results' framework."""
    arrays = [(n, v) for n, v in zip(names, values, strict=True) if isinstance(v, Array)]
    for name, array in arrays:
        if array.gpu != arrays[0][1].gpu:
            refuse(name, f"it is on {array.place}, but '{arrays[0][0]}' is on {arrays[0][1].place}")
    return arrays[0][1] if arrays else None


def view_of(name: str, operand: Operand, value: Value) -> View:
    given = "an array" if isinstance(value, Array) else repr(value)
    if operand.is_scalar:
        bits = _native.scalar_bits(value, ELEMENT_NUMBERS[operand.element])
        if bits is None:
            refuse(name, f"expected a number that {operand.element} can hold, got {given}")
        return View(bits, operand.element, None)
    if not isinstance(value, Array):
        refuse(name, f"expected an array of {operand.element}, got {given}")
    if operand.is_written and not value.is_writable:
        refuse(name, "the program writes it, but it is read-only")
    return value.view


def fail(names: Sequence[str], message: str | bytes, is_check: bool = False) -> NoReturn:
    """Raises the runtime's error, with the caller's names for its `arg0`, `arg1` and so on."""
    text = message if isinstance(message, str) else message.decode(errors="replace")
    renamed = {f"arg{index}": name for index, name in enumerate(names)}
    text = re.sub(r"(?<![/.])\barg\d+\b(?!/|\.py)", lambda at: renamed.get(at[0], at[0]), text)
    if not is_check and not text.startswith(("argument ", "result ", "'")):
        raise LaunchError(_diagnostics.with_lines(text)) from None
    raise ArgumentError(re.sub(r"^argument \d+ \(('.*?')\)", r"argument \1", text)) from None


@contextlib.contextmanager
def naming(names: Sequence[str], is_check: bool = False) -> Iterator[None]:
    try:
        yield
    except LaunchError as error:
        fail(names, str(error), is_check)


def check(
    executable: Executable, names: Sequence[str], values: Sequence[Value]
) -> tuple[list[View], int, list[tuple[int, ...]]]:
    """The arguments' views, the workspace's size and the results' shapes."""
    image = executable.image
    views = [view_of(*each) for each in zip(names, image.arguments, values, strict=True)]
    with naming(names, is_check=True):
        return views, executable.workspace_size(views), image.result_shapes(views)


def run(executable: Executable, names: Sequence[str], values: Sequence[Value]) -> list[Any]:
    """Returns the results."""
    image, like = executable.image, leading_array(names, values)
    views, workspace_size, shapes = check(executable, names, values)
    allocate = like.framework.allocator(like) if like else _arrays.allocate_numpy
    results = [
        _allocate(allocate, shape, result.element)
        for shape, result in zip(shapes, image.results, strict=True)
    ]
    with naming(names):
        if like is None or like.gpu is None:
            _run_on_copies(executable, values, views, results, workspace_size)
        else:
            workspace = _allocate(allocate, (workspace_size,), "ui8") if workspace_size else None
            _run_in_place(executable, like.gpu, values, views, results, workspace)
    return [like.framework.finish(each.value, like) if like else each.value for each in results]


def _allocate(allocate: _arrays.Allocator, shape: tuple[int, ...], element: str) -> Array:
    array = _arrays.read(allocate(shape, element))
    assert isinstance(array, Array)
    return array


def _run_in_place(
    executable: Executable,
    gpu: int,
    values: Sequence[Value],
    views: Sequence[View],
    results: Sequence[Array],
    workspace: Array | None,
) -> None:
    frameworks = dict.fromkeys(each.framework for each in values if isinstance(each, Array))
    stream, *others = (framework.stream(gpu) for framework in frameworks)
    others = [other for other in others if other != stream]
    for other in others:
        executable.device.synchronize(other or 0)
    address, size = (workspace.address, workspace.span) if workspace else (0, 0)
    executable.launch(views, [result.view for result in results], address, size, stream or 0)
    if others or stream is None:
        executable.device.synchronize(stream or 0)


def _run_on_copies(
    executable: Executable,
    values: Sequence[Value],
    views: Sequence[View],
    results: Sequence[Array],
    workspace_size: int,
) -> None:
    device = executable.device
    with contextlib.ExitStack() as memory:
        inputs = [value for value in values if isinstance(value, Array)]
        places = _place(device, memory, [*inputs, *results])
        for array in inputs:
            device.write(places[id(array)], array.address, array.span)
        arguments = [
            view._replace(address=places[id(value)]) if isinstance(value, Array) else view
            for view, value in zip(views, values, strict=True)
        ]
        outputs = [result.view._replace(address=places[id(result)]) for result in results]
        workspace = device.allocate(workspace_size)
        memory.callback(device.free, workspace)
        executable.launch(arguments, outputs, workspace, workspace_size, 0)
        device.synchronize(0)
        operands = zip(executable.image.arguments, values, strict=True)
        written = [v for operand, v in operands if operand.is_written and isinstance(v, Array)]
        for array in [*written, *results]:
            device.read(places[id(array)], array.address, array.span)


def _place(device: Device, memory: contextlib.ExitStack, arrays: list[Array]) -> dict[int, int]:
    """Each array's address on the device, by its id. Those that overlap do so there too."""
    groups: list[tuple[int, int, list[Array]]] = []
    for array in sorted(arrays, key=lambda array: array.address):
        start, end, members = array.address, array.address + array.span, [array]
        if groups and start < groups[-1][1]:
            start, earlier_end, earlier = groups.pop()
            end, members = max(end, earlier_end), earlier + members
        groups.append((start - start % KEPT_ALIGNMENT, end, members))
    places: dict[int, int] = {}
    for start, end, members in groups:
        block = device.allocate(end - start)
        memory.callback(device.free, block)
        places |= {id(array): block + array.address - start for array in members}
    return places
