from collections.abc import Callable
from typing import Any

version: str

class Launcher:
    def __init__(
        self, kinds: str, positions: dict[str, int], defaults: tuple[object, ...], /
    ) -> None:
        """Each parameter has the first letter of its kind, and a default or Ellipsis."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...
    def _run(self, arguments: tuple[Any, ...], keywords: dict[str, Any] | None) -> Any:
        """Makes a call that the launcher cannot, or raises what is wrong with it."""

    def _prepare(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any] | None
    ) -> tuple[int, int, bytes, Callable[..., Any], Callable[[bytes], Any]] | None:
        """How to launch calls like this one, or None if `_run` must.

        The addresses of a tirx_program and its tirx_executable, the position of each of the
        program's arguments, an allocator of (shape, element), and what raises a launch's error.
        """

def read_capsule(capsule: object, /) -> tuple[int, str, tuple[int, ...], tuple[int, ...], bool]:
    """A DLPack tensor's address, element, shape, strides, and whether it is read-only."""

def scalar_bits(number: object, element: int, /) -> int | None:
    """None unless `number` is a bool, int or float that the element type can hold."""

def toolkit_files() -> dict[str, str]:
    """The paths at which the compiler would find NVIDIA's tools now, by their names."""
