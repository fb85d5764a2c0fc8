"""Runs PTX through tirx-run, with NumPy arrays for its buffers."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BINARIES = Path(os.environ.get("TIRX_BUILD", ROOT / "build")) / "bin"
TIMEOUT_SECONDS = 300


def toolkit_program(name):
    """The one that the environment names, else the one that the build found."""
    variable, cache = f"TIRX_{name.upper()}", BINARIES.parent / "CMakeCache.txt"
    found = cache.exists() and re.search(f"^{variable}:\\w+=(/.*)", cache.read_text(), re.MULTILINE)
    chosen = os.environ.get(variable) or (found and found[1]) or shutil.which(name)
    return chosen or f"/usr/local/cuda/bin/{name}"


def call(tool, *arguments):
    command = [str(BINARIES / tool), *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
    )


@dataclass(eq=False)
class Buffer:
    """An input, which the kernel may also write; or, with a shape for `values`, a result."""

    element: str
    values: np.ndarray | tuple
    written: bool = False

    @property
    def is_result(self):
        return isinstance(self.values, tuple)

    @property
    def shape(self):
        return self.values if self.is_result else self.values.shape


@dataclass
class TensorMap:
    """Sizes and strides are in elements, outermost first; by default the buffer's own."""

    buffer: Buffer
    box: tuple
    swizzle: int = 0
    sizes: tuple | None = None
    strides: tuple | None = None


def dense_strides(shape):
    return tuple(int(np.prod(shape[axis + 1 :])) for axis in range(len(shape)))


def listed(numbers, length=0):
    return f"[{' '.join(map(str, [*numbers, *[1] * (length - len(numbers))]))}]"


@dataclass
class Outcome:
    status: int
    messages: str
    executed: list  # With --coverage: (line, mnemonic, mode or "").
    outputs: list = field(default_factory=list)

    @classmethod
    def of(cls, done):
        executed = re.findall(r"^executed (\d+): (\S+) ?(.*)$", done.stdout, re.MULTILINE)
        return cls(done.returncode, done.stderr, [(int(n), *rest) for n, *rest in executed])


def run_program(program, inputs, output_count, *flags):
    """Runs PTX text that has a launch plan, or gets one from the flags."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.ptx").write_text(program)
        for position, values in enumerate(inputs):
            np.save(folder / f"in{position}.npy", values)
        outputs = [folder / f"out{position}.npy" for position in range(output_count)]
        outcome = Outcome.of(
            call(
                "tirx-run",
                folder / "kernel.ptx",
                *[f"--input={folder}/in{position}.npy" for position in range(len(inputs))],
                *[f"--output={path}" for path in outputs],
                *flags,
            )
        )
        outcome.outputs = [np.load(path) for path in outputs if outcome.status == 0]
        return outcome


@dataclass
class Launch:
    """The only kernel of `ptx`. A parameter is a Buffer, a TensorMap or a NumPy scalar."""

    ptx: str
    parameters: list
    grid: tuple = (1,)
    block: tuple = (128,)
    cluster: tuple = (1,)
    shared: int = 0
    labels: tuple = ()  # Statements such as 'role "load" 4 1', without the kernel's name.

    @property
    def buffers(self):
        named = (getattr(parameter, "buffer", parameter) for parameter in self.parameters)
        return list(dict.fromkeys(item for item in named if isinstance(item, Buffer)))

    def plan(self):
        target = re.search(r"^\s*\.target\s+(\w+)", self.ptx, re.MULTILINE)[1]
        kernel = re.search(r"\.entry\s+(\w+)", self.ptx)[1]
        lines = ["tirx-plan 1", f"target {target}", f"entry {kernel}"]
        lines.append(
            f"kernel {kernel} block {listed(self.block, 3)} cluster {listed(self.cluster, 3)} "
            f"shared {self.shared}"
        )
        lines += [label.replace(" ", f" {kernel} ", 1) for label in self.labels]
        names = {buffer: f"%buffer{position}" for position, buffer in enumerate(self.buffers)}
        for buffer, name in names.items():
            lines.append(
                f"{'result' if buffer.is_result else 'buffer'} {name} {buffer.element} "
                f"{listed(buffer.shape)} strides {listed(dense_strides(buffer.shape))}"
                f"{' written' if buffer.written else ''}"
            )
        words = []
        for position, parameter in enumerate(self.parameters):
            if isinstance(parameter, Buffer):
                words.append(f"b64 {names[parameter]}.address")
            elif isinstance(parameter, TensorMap):
                buffer = parameter.buffer
                lines.append(
                    f"%map{position} = tensor_map {buffer.element} {names[buffer]}.address "
                    f"sizes {listed(parameter.sizes or buffer.shape)} "
                    f"strides {listed(parameter.strides or dense_strides(buffer.shape))} "
                    f"box {listed(parameter.box)} swizzle {parameter.swizzle}"
                )
                words.append(f"map %map{position}")
            else:
                words.append(f"b{8 * parameter.nbytes} {parameter.view(f'i{parameter.nbytes}')}")
        lines.append(f"launch {kernel} grid {listed(self.grid, 3)} parameters [{' '.join(words)}]")
        return "\n".join(lines) + "\n"

    def run(self, *flags):
        """The outputs are the results, and then the written inputs."""
        inputs = [buffer.values for buffer in self.buffers if not buffer.is_result]
        output_count = sum(buffer.is_result or buffer.written for buffer in self.buffers)
        with tempfile.NamedTemporaryFile("w", suffix=".plan") as plan:
            plan.write(self.plan())
            plan.flush()
            return run_program(self.ptx, inputs, output_count, f"--plan={plan.name}", *flags)
