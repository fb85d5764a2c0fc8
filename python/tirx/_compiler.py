"""tirx/compiler.h behind the disk cache. The library is loaded at the first miss."""

import ctypes
import functools
import os
import struct
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_size_t, c_void_p

from tirx import _cache, _native
from tirx._runtime import PACKAGE
from tirx.errors import CompileError

LIBRARY = PACKAGE / "lib" / "libtirx_compiler.so"


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(LIBRARY))
    library.tirx_compile.argtypes = (c_char_p, c_char_p, c_size_t, c_size_t, c_void_p)
    library.tirx_compile.restype = c_void_p
    library.tirx_compilation_output.argtypes = (c_void_p, c_void_p)
    library.tirx_compilation_output.restype = c_void_p
    library.tirx_compilation_diagnostics.argtypes = (c_void_p,)
    library.tirx_compilation_diagnostics.restype = c_char_p
    library.tirx_compilation_destroy.argtypes = (c_void_p,)
    return library


def _file_identity(path: str | os.PathLike[str]) -> str:
    status = os.stat(path)
    return f"{os.path.realpath(path)} {status.st_size} {status.st_mtime_ns}"


@functools.cache
def _build_id() -> str:
    """The linker's hash of the library, which is in an ELF note near its start."""
    with LIBRARY.open("rb") as file:
        start = file.read(4096)
    position = start.find(struct.pack("<I", 3) + b"GNU\0")  # NT_GNU_BUILD_ID
    if position < 0:
        return _file_identity(LIBRARY)
    (size,) = struct.unpack_from("<I", start, position - 4)
    return start[position + 8 :][:size].hex()


def identity() -> str:
    """Of the compiler and of the tools that it would run."""
    tools = _native.toolkit_files()
    return "\n".join([_build_id(), *(f"{n} {_file_identity(p)}" for n, p in tools.items())])


def _compile(name: str, source: bytes, flags: Sequence[str]) -> bytes:
    library = _library()
    words = (c_char_p * len(flags))(*(flag.encode() for flag in flags))
    compilation = library.tirx_compile(os.fsencode(name), source, len(source), len(flags), words)
    try:
        size = c_size_t()
        output = library.tirx_compilation_output(compilation, byref(size))
        diagnostics: bytes = library.tirx_compilation_diagnostics(compilation)
        if not output:
            raise CompileError(diagnostics.decode(errors="replace").rstrip())
        return diagnostics + b"\0" + bytes((ctypes.c_char * size.value).from_address(output))
    finally:
        library.tirx_compilation_destroy(compilation)


def compile_source(name: str, source: bytes, flags: Sequence[str]) -> tuple[bytes, str]:
    """The output and the diagnostics."""
    if {"--emit=ptx", "--emit=cubin", "--emit=schedules"}.intersection(flags):
        key = _cache.key_of("compilation", identity(), name, source, *flags)
        entry = _cache.get(key, lambda: _compile(name, source, flags))
    else:  # other stages may quote files that the key does not cover
        entry = _compile(name, source, flags)
    diagnostics, _, output = entry.partition(b"\0")
    return output, diagnostics.decode(errors="replace").rstrip()
