"""Drives tirx-opt and tirx-run as a user would.

tirx-run poisons outputs and surrounds every buffer with guard bytes, and the simulator always
checks, so a run that returns here was free of stray writes, races and deadlocks.
"""

import hashlib
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from run_server import RunServer

ROOT = Path(__file__).resolve().parents[2]
JAX = ROOT / "test" / "inputs" / "jax"
EXAMPLES = ROOT / "examples" / "tile"
PROGRAMS = Path(__file__).resolve().parent / "programs"

TIMEOUT_SECONDS = 300
SPILL_WARNING = re.compile(r".*warning: registers spill to local memory.*\n(.*\n *\^\n)?")
TOLERANCES = {"bf16": 1.5e-2, "f16": 3e-3, "f32": 2e-5, "f64": 1e-12}


def rounded(values, element):
    """The nearest values of an MLIR float type, in a NumPy type that holds them exactly."""
    if element != "bf16":
        return np.asarray(values).astype({"f16": "f2", "f32": "f4", "f64": "f8"}[element])
    bits = np.asarray(values, np.float32).view(np.uint32)
    nearest_even = bits + np.uint32(0x7FFF) + ((bits >> np.uint32(16)) & np.uint32(1))
    return np.asarray(nearest_even & np.uint32(0xFFFF0000)).view(np.float32)


def normal(element, *shapes, seed=0):
    """Arrays of normal random values of the type, as float64."""
    random = np.random.default_rng(seed)
    return [rounded(random.standard_normal(shape), element).astype(np.float64) for shape in shapes]


def assert_close(actual, expected, element):
    """Bounds the relative error of the whole, and more loosely each element's own."""
    expected = np.asarray(expected, np.float64)
    assert actual.shape == expected.shape
    if expected.size == 0:
        return
    error, tolerance = np.abs(actual.astype(np.float64) - expected), TOLERANCES[element]
    assert np.linalg.norm(error) <= tolerance * np.linalg.norm(expected)
    worst = np.unravel_index(np.argmax(error), error.shape)
    assert error[worst] <= 4 * tolerance * np.abs(expected).max(), f"at {worst}"


def instructions(ptx):
    """The text without comments, blank lines and source positions."""
    lines = (line.split("//")[0].strip() for line in ptx.splitlines())
    ignored = re.compile(r"\.loc\b|\.file\b|\$L__(tmp|func_)\w+:|$")
    return [line for line in lines if not ignored.match(line)]


def rewritten(path, *replacements):
    text = path.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


def kernel_text(ptx, name):
    (text,) = (part for part in ptx.split(".entry ")[1:] if re.match(rf"{name}\s*\(", part))
    return text


@dataclass
class Run:
    outputs: list
    kernels: list  # The names of those that were launched.

    @property
    def output(self):
        (only,) = self.outputs
        return only


@dataclass
class Tools:
    binaries: Path
    arch: str
    device: str
    server: RunServer | None  # Runs the programs on a GPU.
    scratch: Path

    def call(self, tool, *arguments):
        command = [str(self.binaries / tool), *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
        )

    def file(self, source):
        """`source` if it is a path, and otherwise a file with that text."""
        if isinstance(source, Path):
            return source
        path = self.scratch / f"{hashlib.sha256(source.encode()).hexdigest()[:16]}.mlir"
        path.write_text(source)
        return path

    def try_emit(self, source, stage, output, schedule=""):
        flags = [f"--schedule={schedule}"] if schedule else []
        flags += [f"--arch={self.arch}", f"--emit={stage}", "-o", output]
        return self.call("tirx-opt", self.file(source), *flags)

    def compile(self, source, stage, schedule):
        """The file of a stage, which is compiled only once, and the refusal if there is one.

        Any other message but one about spills fails.
        """
        source = self.file(source)
        key = hashlib.sha256(f"{source} {schedule}".encode()).hexdigest()[:8]
        output = self.scratch / f"{source.stem}-{key}.{stage}"
        if output.exists():
            return output, ""
        done = self.try_emit(source, stage, output, schedule)
        report = f"{' '.join(done.args)}: {done.returncode}\n{done.stderr}"
        if done.returncode == 1 and not output.exists():
            return output, report
        if done.returncode or SPILL_WARNING.sub("", done.stderr):
            output.unlink(missing_ok=True)
            raise AssertionError(report)
        return output, ""

    def emit(self, source, stage, schedule=""):
        output, refusal = self.compile(source, stage, schedule)
        assert not refusal, refusal
        return output

    @property
    def runnable_stage(self):
        return "ptx" if self.device == "sim" else "cubin"

    def refusal_if_any(self, source, schedule=""):
        return self.compile(source, self.runnable_stage, schedule)[1]

    def refusal(self, source, schedule=""):
        """The message with which the compiler refuses a program."""
        message = self.refusal_if_any(source, schedule)
        assert message
        return message

    def try_run(self, folder, source, inputs, outputs=1, schedule="", views=None, seed=0, sms=2):
        """`views` maps a buffer's name to tirx-run's --view. Few SMs make each take many tiles."""
        is_simulated = self.device == "sim"
        program = self.emit(source, self.runnable_stage, schedule)
        flags = [f"--device={self.device}", f"--seed={seed}", "--verbose"]
        flags += [f"--sms={sms}"] if is_simulated else []
        flags += [f"--view={name}={view}" for name, view in (views or {}).items()]
        for position, value in enumerate(inputs):
            if isinstance(value, np.ndarray):
                np.save(folder / f"in{position}.npy", value)
                value = folder / f"in{position}.npy"
            flags.append(f"--input={value}")
        flags += [f"--output={folder / f'out{position}.npy'}" for position in range(outputs)]
        if self.server:
            return self.server.run(folder, [program, *flags])
        return self.call("tirx-run", program, *flags)

    def run(self, source, inputs, outputs=1, **options):
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            done = self.try_run(folder, source, inputs, outputs, **options)
            assert done.returncode == 0, f"{' '.join(done.args)}\n{done.stdout}{done.stderr}"
            return Run(
                outputs=[np.load(folder / f"out{position}.npy") for position in range(outputs)],
                kernels=re.findall(r"^launch (\S+):", done.stdout, re.MULTILINE),
            )

    def loads_by_tma(self, source, run, schedule=""):
        """Whether any kernel of that run has a TMA load."""
        ptx = self.emit(source, "ptx", schedule).read_text()
        load = re.compile(r"cp\.async\.bulk\.tensor\.\dd\.shared")
        return any(load.search(kernel_text(ptx, name)) for name in run.kernels)
