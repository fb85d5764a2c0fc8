"""Callables on arrays: a compiled Program, and a Function that makes one for each kind of call."""

import contextlib
import dataclasses
import functools
import numbers
import os
import re
import struct
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, overload

from tirx import _cache, _compiler, _diagnostics, _driver, _launch, _native, _runtime
from tirx._arrays import Array
from tirx._runtime import Device, Executable, Image, Operand
from tirx.errors import ArgumentError, CompileError, CompileWarning

REQUIRED = ...


class Options(TypedDict, total=False):
    """docs/python.md describes each."""

    arch: str | None
    device: str | None
    schedule: str | Mapping[str, object] | None
    entry: str | None
    remarks: bool
    seed: int
    sms: int | None


class Parameter(NamedTuple):
    """A call is specialized on the type of a "value", on that and the shape of a "shaped" one, and
    on a "constant" itself."""

    name: str
    kind: Literal["value", "shaped", "constant"] = "value"
    default: object = REQUIRED


@dataclasses.dataclass(frozen=True)
class BufferType:
    """None stands for an extent that is dynamic."""

    element: str
    shape: tuple[int | None, ...]
    strides: tuple[int | None, ...]

    def __str__(self) -> str:
        sizes = "".join("?x" if size is None else f"{size}x" for size in self.shape)
        strides = ", ".join("?" if stride is None else str(stride) for stride in self.strides)
        return f"memref<{sizes}{self.element}, strided<[{strides}]>>"


@dataclasses.dataclass(frozen=True)
class ScalarType:
    element: str


_SCALAR_TYPES = {bool: ScalarType("i1"), int: ScalarType("i64"), float: ScalarType("f32")}


def type_of(parameter: Parameter, value: object) -> object:
    if parameter.kind == "constant" or value is None:
        return value
    if not isinstance(value, Array):
        return _SCALAR_TYPES[type(value)]
    shape = value.shape if parameter.kind == "shaped" else (None,) * len(value.shape)
    strides = tuple(1 if axis == value.unit_axis else None for axis in range(len(shape)))
    return BufferType(value.element, shape, strides)


def exactly(constant: object) -> object:
    """A key that tells apart what Python takes for equal, such as 1 and True, or 0.0 and -0.0."""
    if isinstance(constant, tuple):
        return type(constant), *map(exactly, constant)
    return type(constant), struct.pack("d", constant) if isinstance(constant, float) else constant


class Launchable(_native.Launcher):
    """Binds a call's arguments, and runs the program that a subclass chooses for them."""

    def __init__(self, name: str, parameters: Sequence[Parameter], options: Options) -> None:
        unknown = options.keys() - Options.__annotations__.keys()
        if unknown:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unknown option '{min(unknown)}'; the options are {known}")
        if options.get("device") not in (None, "cuda", "sim"):
            raise CompileError(f"unknown device {options['device']!r}; use 'cuda' or 'sim'")
        for option, bits in {"seed": 64, "sms": 31}.items():  # ctypes would drop the others
            value = options.get(option) or 0
            if not isinstance(value, numbers.Integral) or int(value).bit_length() > bits:
                raise CompileError(f"{option} must be an integer below 2^{bits}, not {value!r}")
        self.name, self.parameters, self.options = name, tuple(parameters), options
        super().__init__(
            "".join(parameter.kind[0] for parameter in parameters),
            {parameter.name: position for position, parameter in enumerate(parameters)},
            tuple(parameter.default for parameter in parameters),
        )

    def __repr__(self) -> str:
        names = ", ".join(parameter.name for parameter in self.parameters)
        return f"<tirx {type(self).__name__} {self.name}({names})>"

    def __deepcopy__(self, copies: object) -> "Launchable":
        """Like a function, so that a model that holds one can be copied."""
        return self

    def with_options(self, **options: Unpack[Options]) -> "Launchable":
        """The same, with these options replaced."""
        raise NotImplementedError

    def specialize(self, /, *arguments: Any, **keywords: Any) -> "Program":
        """The compiled program that this call would run."""
        return self._choose(self._bind(arguments, keywords))

    def _choose(self, values: Sequence[Any]) -> "Program":
        raise NotImplementedError

    def _choose_without_running(self, values: Sequence[Any]) -> "Program":
        """A program with the right signature, for arrays that may have no memory."""
        return self._choose(values)

    def _source_for(self, values: Sequence[Any]) -> str | bytes:
        raise NotImplementedError

    def _match(self, arguments: Sequence[Any], keywords: Mapping[str, Any] | None) -> list[Any]:
        """Each parameter's argument."""
        names = [parameter.name for parameter in self.parameters]
        if len(arguments) > len(names):
            raise ArgumentError(f"'{self.name}' takes {len(names)} arguments, got {len(arguments)}")
        given = dict(zip(names, arguments, strict=False))
        for name, value in (keywords or {}).items():
            if name in given or name not in names:
                _launch.refuse(name, "given twice" if name in given else f"'{self.name}' has none")
            given[name] = value
        for name, _, default in self.parameters:
            if given.setdefault(name, default) is REQUIRED:
                _launch.refuse(name, f"missing from the call of '{self.name}'")
        return [given[name] for name in names]

    def _bind(self, arguments: Sequence[Any], keywords: Mapping[str, Any] | None) -> list[Any]:
        """As `_match`, with arrays and numbers read."""
        matched = zip(self.parameters, self._match(arguments, keywords), strict=True)
        return [v if p.kind == "constant" else _launch.read(p.name, v) for p, v in matched]

    def _passed(self, values: Sequence[Any]) -> list[int]:
        """The positions of the values that the compiled program takes."""
        pairs = enumerate(zip(self.parameters, values, strict=True))
        return [i for i, (p, value) in pairs if p.kind != "constant" and value is not None]

    def _operands(self, values: Sequence[Any]) -> tuple[list[str], list[Any], int | None]:
        """The names and the values that the compiled program takes, and its GPU."""
        positions = self._passed(values)
        names = [self.parameters[position].name for position in positions]
        passed = [values[position] for position in positions]
        like = _launch.leading_array(names, passed)
        gpu, device = like.gpu if like else None, self.options.get("device")
        if like and gpu is not None and device == "sim":
            name = next(n for n, value in zip(names, passed, strict=True) if value is like)
            _launch.refuse(name, f"it is on {like.place}, but the simulator takes CPU arrays")
        return names, passed, 0 if gpu is None and device == "cuda" else gpu

    def _open(self, gpu: int | None) -> Device:
        if gpu is not None:
            return _runtime.gpu(gpu)
        return _runtime.simulator(self.options.get("seed") or 0, self.options.get("sms") or 0)

    def _run(self, arguments: tuple[Any, ...], keywords: dict[str, Any] | None) -> Any:
        values = self._bind(arguments, keywords)
        names, passed, gpu = self._operands(values)
        results = _launch.run(self._choose(values)._executable(gpu), names, passed)
        return tuple(results) if len(results) > 1 else results[0] if results else None

    def _prepare(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any] | None
    ) -> tuple[int, int, bytes, Callable[..., Any], Callable[[bytes], Any]] | None:
        values = self._bind(arguments, keywords)
        names, passed, gpu = self._operands(values)
        executable, positions = self._choose(values)._executable(gpu), self._passed(values)
        like = next(value for value in passed if isinstance(value, Array))
        allocate, fail = like.framework.allocator(like), functools.partial(_launch.fail, names)
        return executable.image.address, executable.address, bytes(positions), allocate, fail


# Nothing is ever unloaded from a GPU, since a stream or a CUDA graph may still refer to it.
_on_gpus: dict[tuple[int, str], Executable] = {}
_loading = threading.Lock()


class Program(Launchable):
    """One function of MLIR, compiled. Calling it runs it."""

    def __init__(self, source: str | bytes, filename: str, options: Options) -> None:
        self.source, self.filename, self.options = source, filename, options
        self._executables: dict[int | None, Executable] = {}
        gpu_arch = None if options.get("device") == "sim" else _driver.gpu_arch()
        self._default_arch = gpu_arch
        stage = "cubin" if gpu_arch and options.get("arch") in (None, gpu_arch) else "ptx"
        self._images: dict[tuple[str, str | None], tuple[Image, str]] = {}
        image, _ = self._image(stage, gpu_arch)
        self.arch = image.arch
        self.arguments: tuple[Operand, ...] = image.arguments
        self.results: tuple[Operand, ...] = image.results
        self._signature = image  # any image serves for the shapes of results
        super().__init__(image.entry, [Parameter(each.name) for each in image.arguments], options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.source, self.filename, self.options)

    def with_options(self, **options: Unpack[Options]) -> "Program":
        return Program(self.source, self.filename, self.options | options)

    @overload
    def emit(self, stage: Literal["cubin"], arch: str | None = None) -> bytes: ...  # type: ignore[overload-overlap]
    @overload
    def emit(self, stage: str, arch: str | None = None, *, assume: str = "") -> str: ...
    def emit(self, stage: str, arch: str | None = None, *, assume: str = "") -> str | bytes:
        """What `tirx-opt --emit=STAGE` gives. PTX comes without the large constants behind it."""
        output = self._compile(stage, self._default_arch, arch, assume)
        return output if stage == "cubin" else output.partition(b"\0")[0].decode(errors="replace")

    def _compile(
        self, stage: str, default_arch: str | None, arch: str | None = None, assume: str = ""
    ) -> bytes:
        schedule = schedule_text(self.options.get("schedule"))
        arch = arch or self.options.get("arch")
        given = {"emit": stage, "arch": arch, "default-arch": None if arch else default_arch}
        given |= {"schedule": schedule, "entry": self.options.get("entry"), "assume": assume}
        flags = [f"--{flag}={value}" for flag, value in given.items() if value]
        flags += ["--remarks"] if self.options.get("remarks") else []
        source = self.source.encode() if isinstance(self.source, str) else self.source
        output, diagnostics = _compiler.compile_source(self.filename, source, flags)
        if diagnostics:
            warnings.warn(diagnostics, CompileWarning, stacklevel=2)
        return output

    def _image(self, stage: str, default_arch: str | None) -> tuple[Image, str]:
        """With the digest of its code."""
        if (stage, default_arch) not in self._images:
            code = self._compile(stage, default_arch)
            self._images[stage, default_arch] = Image(code), _cache.key_of(code)
        return self._images[stage, default_arch]

    def _choose(self, values: Sequence[Any]) -> "Program":
        return self

    def _source_for(self, values: Sequence[Any]) -> str | bytes:
        return self.source

    def _passed(self, values: Sequence[Any]) -> list[int]:
        return list(range(len(values)))

    def _image_for(self, device: Device) -> tuple[Image, str]:
        if device.arch:
            return self._image("cubin", device.arch)
        return self._image("ptx", self._default_arch)

    def _executable(self, gpu: int | None) -> Executable:
        if gpu in self._executables:
            return self._executables[gpu]
        device = self._open(gpu)
        image, digest = self._image_for(device)
        if gpu is None:
            executable = Executable(image, device)
        else:
            with _loading:
                if (gpu, digest) not in _on_gpus:
                    _on_gpus[gpu, digest] = Executable(image, device)
            executable = _on_gpus[gpu, digest]
        return self._executables.setdefault(gpu, executable)


def _word(value: object) -> str:
    if isinstance(value, tuple | list):
        return "x".join(map(str, value))
    return str(int(value) if isinstance(value, bool) else value)


def schedule_text(schedule: str | Mapping[str, object] | None) -> str | None:
    if not isinstance(schedule, Mapping):
        return schedule
    return ",".join(f"{key.replace('_', '-')}={_word(value)}" for key, value in schedule.items())


class Function(Launchable):
    """Compiles the MLIR that `generate` writes for each call's types and constants.

    `generate` gets a BufferType, a ScalarType, None or the constant for each parameter. Its MLIR
    takes the arrays and the scalars, in order.
    """

    def __init__(
        self,
        name: str,
        parameters: Sequence[Parameter],
        generate: Callable[[Sequence[Any]], str],
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, parameters, options)
        self._generate = generate
        self._programs: dict[object, Program] = {}

    def with_options(self, **options: Unpack[Options]) -> "Function":
        return Function(self.name, self.parameters, self._generate, **(self.options | options))

    def _source_for(self, values: Sequence[Any]) -> str:
        return self._generate(tuple(map(type_of, self.parameters, values)))

    def _choose(self, values: Sequence[Any]) -> Program:
        types = tuple(map(type_of, self.parameters, values))
        key = key_of(self.parameters, types)
        if key not in self._programs:
            source, filename = self._generate(types), f"<{self.name}>"
            try:
                program = Program(source, filename, self.options)
            except CompileError as error:
                raise CompileError(_diagnostics.in_python(str(error), filename, source)) from None
            self._programs.setdefault(key, program)
        return self._programs[key]


def key_of(parameters: Sequence[Parameter], types: tuple[object, ...]) -> object:
    for parameter, constant in zip(parameters, types, strict=True):
        try:
            hash(constant)
        except TypeError:
            _launch.refuse(parameter.name, f"a constant must be hashable, unlike {constant!r}")
    return exactly(types)


def compile(
    source: str | bytes | os.PathLike[str], *, name: str = "<source>", **options: Unpack[Options]
) -> Program:
    """Compiles MLIR text or bytecode at any stage, or a file of it.

    `name` is the file name that diagnostics give to text.
    """
    if isinstance(source, os.PathLike):
        name, source = os.fspath(source), Path(source).read_bytes()
        with contextlib.suppress(UnicodeDecodeError):  # bytecode, or what the compiler will judge
            source = source.decode()
    elif isinstance(source, str) and re.fullmatch(r"[^\n{]+\.mlir(bc)?", source):
        raise CompileError(f"a str is MLIR text; for a file, pass pathlib.Path({source!r})")
    if not isinstance(source, str | bytes):
        raise TypeError(f"expected MLIR as str or bytes, or a Path, got {type(source).__name__}")
    return Program(source, name, options)
