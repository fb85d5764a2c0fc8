"""Compiles tensor programs to GPU kernels and calls them on arrays; see docs/python.md."""

from tirx._native import version as __version__
from tirx.errors import ArgumentError, CompileError, CompileWarning, Error, LaunchError
from tirx.frontends import from_jax, from_torch
from tirx.function import Program, compile
from tirx.language.decorator import Kernel, kernel
from tirx.torch_ops import torch_op
from tirx.tuning import autotune

__all__ = [
    "ArgumentError",
    "CompileError",
    "CompileWarning",
    "Error",
    "Kernel",
    "LaunchError",
    "Program",
    "__version__",
    "autotune",
    "compile",
    "from_jax",
    "from_torch",
    "kernel",
    "torch_op",
]
