"""What orders the roles of an explicit kernel: channels, mbarriers, fences and waits."""

from typing import Any

from tirx.language import buffers, conversion, dtypes, integers, options
from tirx.language.buffers import Buffer
from tirx.language.builder import builder, listed
from tirx.language.tile import Operand, Tile

_AGENTS = ("threads", "tma", "cp_async", "mma")
_RECEIVERS = ("top", "first", "column", "row", "cross", "cluster")


class _Slots:
    _signal_type = ""

    def __init__(self, text: str) -> None:
        if builder().is_on_host:
            raise ValueError("channels and barriers need a tl.launch around them")
        self._name = builder().value(text)

    def __str__(self) -> str:
        return f"tl.{type(self).__name__}"

    def _slot(self, slot: Operand) -> str:
        return f"{self._name}[{conversion.as_index(slot)._name}]"


class Channel(_Slots):
    """A ring of slots that producers fill and consumers drain, each in order.

    A slot is one entry along the first axis of each buffer.
    """

    def __init__(self, *rings: Buffer, depth: int | None = None) -> None:
        if not all(isinstance(ring, Buffer) for ring in rings) or not (rings or depth):
            raise TypeError("a channel needs buffers from tl.alloc, or a depth")
        text = f"async_barrier.channel{buffers.label()}"
        text += options.number("depth", rings[0].shape[0] if depth is None else depth, 1)
        if rings:
            text += f" [{listed([r._name for r in rings])}] : {listed([r._type for r in rings])}"
        super().__init__(text)

    def _next(self, op: str) -> Tile:
        name = builder().value(f"async_barrier.{op} {self._name}")
        return integers.at_least(Tile(name, dtypes.PYTHON_INT), 0)

    def acquire(self) -> Tile:
        """The producer's next slot, once it is free."""
        return self._next("acquire")

    def commit(self, slot: Operand, by: str = "threads") -> None:
        """Hands a slot to the consumers once the work of `by` is complete."""
        agent = options.choice("by", by or "", _AGENTS)
        builder().op(f"async_barrier.commit {self._slot(slot)} by{agent}")

    def wait(self) -> Tile:
        """The consumer's next slot, once it is filled."""
        return self._next("wait")

    def release(self, slot: Operand, by: str = "threads") -> None:
        """Hands a slot back to the producers once the work of `by` is complete."""
        agent = options.choice("by", by or "", ("threads", "mma"))
        builder().op(f"async_barrier.release {self._slot(slot)} by{agent}")


class Barriers(_Slots):
    """`size` mbarriers. A phase of each ends after `arrivals` arrivals."""

    _signal_type = ", !async_barrier.mbarriers"

    def __init__(self, size: int, arrivals: int) -> None:
        counts = options.number("size", size, 1) + options.number("arrivals", arrivals, 1)
        super().__init__(f"async_barrier.mbarriers{buffers.label()}{counts}")

    def arrive(
        self, slot: Operand, by: str = "threads", *, bytes: int | None = None, to: str | None = None
    ) -> None:
        """By "threads" each warp arrives once. By "tma" the phase also awaits `bytes`."""
        text = (
            f"async_barrier.arrive {self._slot(slot)} by{options.choice('by', by or '', _AGENTS)}"
        )
        text += options.number("bytes", bytes) + options.choice("to", to, _RECEIVERS, " to {}")
        builder().op(text)

    def wait(self, slot: Operand, parity: Operand, *, leader: bool = False) -> None:
        """Waits until the phase of that parity, 0 or 1, has ended."""
        odd = conversion.coerce(parity, dtypes.bool_)
        text = f"async_barrier.wait_parity {self._slot(slot)}, {odd._name}"
        builder().op(text + options.flag("leader", leader))


def sync(scope: str = "role") -> None:
    """Waits for every thread of the "warp", the "role", the "cta" or the "cluster"."""
    scopes = ("warp", "role", "cta", "cluster")
    builder().op("async_barrier.sync" + options.choice("scope", scope or "", scopes))


def fence(kind: str) -> None:
    kinds = ("proxy_async", "tensor_before", "tensor_after", "mbarrier_init")
    builder().op("async_barrier.fence" + options.choice("kind", kind or "", kinds))


def wait_mma(*tiles: Tile, pending: int = 0) -> Any:
    """Waits until at most `pending` products are in flight, and returns `tiles`, now usable."""
    operands = [conversion.as_tile(tile) for tile in tiles]
    text = f"async_barrier.wait_mma{options.number('pending', pending)}"
    text += f" [{conversion.names(operands)}] : {conversion.types(operands)}" if tiles else ""
    names = builder().op(text, len(tiles))
    done = tuple(Tile(n, t.dtype, t.shape) for n, t in zip(names, operands, strict=True))
    return done[0] if len(done) == 1 else done


def wait_stores(pending: int = 0, scope: str = "role") -> None:
    """Waits until at most `pending` TMA stores are still reading shared memory."""
    text = f"async_barrier.wait_stores{options.number('pending', pending)}"
    builder().op(text + options.choice("scope", scope or "", ("warp", "role"), " scope {}"))
