"""Compiles tensor programs to GPU kernels and calls them on arrays; see docs/python.md."""

from tirx._native import version as __version__
from tirx.errors import ArgumentError, CompileError, CompileWarning, Error, LaunchError
from tirx.function import Program, compile

__all__ = [
    "ArgumentError",
    "CompileError",
    "CompileWarning",
    "Error",
    "LaunchError",
    "Program",
    "__version__",
    "compile",
]
