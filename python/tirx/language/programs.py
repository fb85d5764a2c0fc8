"""Who runs a piece of code: the programs of a grid or a launch, a role, or single threads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tirx.language import conversion, dtypes, integers, options, shapes
from tirx.language.arrays import Array
from tirx.language.buffers import Buffer
from tirx.language.builder import builder, listed, quoted
from tirx.language.tile import Operand, Tile


@dataclass
class Grid:
    sizes: tuple[Operand, ...]
    steps: tuple[Operand, ...]

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("tl.grid can only stand directly in a for statement")


@dataclass
class Scope:
    """What a `with` statement enters: an op with one region."""

    kind: str
    header: str

    def __enter__(self) -> None:
        raise TypeError(f"tl.{self.kind} can only stand directly in a with statement")

    def __exit__(self, *details: object) -> None:
        pass


def require_host(name: str) -> None:
    if not builder().is_on_host:
        raise ValueError(
            f"tl.{name} cannot stand in a grid, a launch or a run-time loop; use range inside a "
            "kernel, and tl.static_range to repeat one"
        )


def grid(*sizes: Operand, step: Operand | Sequence[Operand] = 1) -> Grid:
    """`range(0, size, step)` along each axis, with one parallel program for each combination."""
    steps = tuple(step) if isinstance(step, Sequence) else (step,) * len(sizes)
    if not sizes or len(steps) != len(sizes):
        raise ValueError("tl.grid needs at least one size, and one step or a step for each size")
    for value in sizes + steps:
        conversion.as_index(value)
    if any(not isinstance(value, Tile) and value < 1 for value in steps):
        raise ValueError("the steps of a grid must be positive")
    return Grid(sizes, steps)


def static_range(*bounds: int) -> tuple[int, ...]:
    """A `range` that is unrolled, so that its variable is a constant."""
    numbers = range(*bounds)
    for _ in numbers:
        builder().count_step()
    return tuple(numbers)


def launch(
    grid: Operand | None = None,
    *,
    warps: int | None = None,
    persistent: bool = False,
    cluster: tuple[int, int] | None = None,
    paired: bool = False,
) -> Scope:
    """A kernel of `grid` programs whose schedule is its author's."""
    require_host("launch")
    header = "" if grid is None else f" grid {conversion.as_index(grid)._name}"
    header += options.flag("persistent", persistent) + options.numbers("cluster", cluster)
    header += options.flag("paired", paired) + options.number("warps", warps, 1)
    return Scope("launch", f"tile.launch {quoted(builder().new_kernel_name())}{header}")


def role(
    name: str, *, warps: int, first_warp: int | None = None, registers: int | None = None
) -> Scope:
    """Code for some of a launch's warps. Roles that stand side by side run at the same time."""
    if builder().scopes[-1:] != ["launch"]:
        raise ValueError("tl.role must stand directly in a tl.launch")
    header = f"async_barrier.role {quoted(str(name))}{options.number('first_warp', first_warp)}"
    header += options.number("warps", warps or 0, 1) + options.number("registers", registers, 1)
    return Scope("role", header)


def per_thread(*, elected: bool = False) -> Scope:
    """Scalar code that each thread runs for itself, or with `elected` one of them."""
    if builder().is_on_host:
        raise ValueError("tl.per_thread needs a tl.grid or a tl.launch around it")
    return Scope("per_thread", f"tile.per_thread{options.flag('elected', elected)}")


def _query(text: str, least: int, name: str, scope: str) -> Tile:
    if scope not in builder().scopes:
        raise ValueError(f"tl.{name} needs a tl.{scope} around it")
    return integers.at_least(Tile(builder().value(text), dtypes.PYTHON_INT), least)


def _grid_axis(name: str, axis: int) -> tuple[Any, Any, Any] | None:
    if builder().grid:
        return builder().grid[shapes.as_axis(axis, len(builder().grid))]
    if "launch" not in builder().scopes:
        raise ValueError(f"tl.{name} needs a tl.grid or a tl.launch around it")
    shapes.as_axis(axis, 1)
    return None


def program_id(axis: int = 0) -> Tile:
    """This program's number along an axis of its grid."""
    if found := _grid_axis("program_id", axis):
        index, _, step = found
        return conversion.as_index(index // step)
    return _query("tile.program_id", 0, "program_id", "launch")


def num_programs(axis: int = 0) -> Tile:
    """The number of programs along an axis of the grid."""
    if found := _grid_axis("num_programs", axis):
        _, size, step = found
        count = conversion.as_index(conversion.as_index(size + (step - 1)) // step)
        return integers.at_least(count, 1)
    return _query("tile.program_count", 1, "num_programs", "launch")


def cluster_rank(axis: int = 0) -> Tile:
    """This CTA's row (axis 0) or column (axis 1) in its cluster."""
    return _query(f"tile.cluster_rank axis {shapes.as_axis(axis, 2)}", 0, "cluster_rank", "launch")


def thread_id() -> Tile:
    """This thread's number in its role."""
    return _query("tile.thread_id", 0, "thread_id", "per_thread")


def num_threads() -> Tile:
    """The number of the role's threads."""
    return _query("tile.thread_count", 1, "num_threads", "per_thread")


def inline_ptx(
    text: str, *operands: Operand | Array | Buffer, results: object = (), pure: bool = False
) -> Any:
    """PTX in which `$0`, `$1`... are the results, of the types in `results`, then the operands.

    With `pure` it may run on each element of tiles. Arrays and buffers stand for their addresses.
    """
    if not isinstance(text, str):
        raise TypeError("the PTX must be a constant string")
    shape = conversion.common_shape((), *map(conversion.shape_of, operands))

    def converted(operand: Operand | Array | Buffer) -> Tile | Array | Buffer:
        if isinstance(operand, Array | Buffer):
            return operand
        dtype = dtypes.strong(conversion.dtype_of(operand))
        return conversion.coerce(operand, dtype, shape if conversion.shape_of(operand) else ())

    inputs = [converted(operand) for operand in operands]
    outputs = [Tile("", dtypes.as_dtype(dtype), shape) for dtype in shapes.as_tuple(results)]
    op = f"tile.inline_ptx{options.flag('pure', pure)} {quoted(text)}"
    op += f" ({listed([value._name for value in inputs])})"
    op += f" : {listed([value._type for value in inputs])}" if inputs else ""
    op += f" -> {conversion.types(outputs)}" if outputs else ""
    names = builder().op(op, len(outputs))
    tiles = tuple(Tile(name, out.dtype, shape) for name, out in zip(names, outputs, strict=True))
    return tiles if isinstance(results, tuple | list) else tiles[0]
