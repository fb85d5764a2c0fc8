"""Times fused layers against a device copy, and linear_gelu against cuBLASLt's fused call."""

import argparse
import json
import sys
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

from layers import LAYERS, Layer
from matmul import DEFAULT_SCHEDULE, REPORT_VERSION, open_gpu, parse_shape
from programs import compile_cubin
from tirx_runtime import Device, Executable, TirxError

COPY, PYTORCH, CUBLASLT = "copy", "PyTorch", "cuBLASLt"
ELEMENT_BYTES = {"bf16": 2, "f16": 2, "f32": 4}
ROW_LENGTHS = (1024, 4096, 16384, 32768, 131072)
# The length of a row matters little to these, so by default they run with one.
FLAT_LAYERS, FLAT_ROW_LENGTH = ("sum", "add"), 8192
HEADING = f"{'layer':<34} median us  spread    GB/s  / peer    error  contender"


@dataclass
class Row:
    """One contender on one layer. The peer is the copy, by bytes a second, or else cuBLASLt."""

    layer: str
    contender: str
    failure: str = ""
    relative_error: float = 0
    microseconds: dict[str, float] = field(default_factory=dict)
    gigabytes_per_second: float | None = None
    versus_peer: float | None = None

    def __str__(self) -> str:
        if self.failure:
            return f"{self.layer:<34} {self.contender}: FAILED: {self.failure}"
        time = self.microseconds
        spread = (time["upper_quartile"] - time["lower_quartile"]) / time["median"]
        return (
            f"{self.layer:<34} {time['median']:9.1f} {spread:7.1%} {self.gigabytes_per_second:7.0f}"
            f" {self.versus_peer:7.3f} {self.relative_error:8.1e}  {self.contender}"
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="*", help=f"some of {', '.join(LAYERS)}; default: all")
    parser.add_argument(
        "--build", type=Path, required=True, help="holds bin/tirx-opt and lib/libtirx_runtime.so"
    )
    parser.add_argument(
        "--schedule", action="append", help=f"a schedule to compare, or '{DEFAULT_SCHEDULE}'"
    )
    parser.add_argument("--element", action="append", choices=ELEMENT_BYTES)
    parser.add_argument("--row-length", type=int, nargs="+", help="in elements")
    parser.add_argument("--mebibytes", type=int, default=256, help="of each large operand")
    parser.add_argument(
        "--product", type=parse_shape, default="4096x14336x4096", help="MxNxK of linear_gelu"
    )
    parser.add_argument("--dynamic", action="store_true", help="compile without knowing the sizes")
    parser.add_argument("--rounds", type=int, default=30, help="timed launches of each contender")
    parser.add_argument("--json", type=Path, help="where to write the results")
    arguments = parser.parse_args()
    if unknown := set(arguments.layers) - set(LAYERS):
        parser.error(f"there is no layer '{min(unknown)}'; use {', '.join(LAYERS)}")
    if arguments.rounds < 2 or min([arguments.mebibytes, *(arguments.row_length or [])]) < 1:
        parser.error("--rounds must be at least 2, and sizes at least 1")
    return arguments


def list_layers(arguments: argparse.Namespace) -> list[Layer]:
    layers = []
    for name in arguments.layers or LAYERS:
        if name == "linear_gelu":
            elements = arguments.element or ["bf16"]
            layers += [Layer(name, arguments.product, each, arguments.dynamic) for each in elements]
            continue
        lengths = (FLAT_ROW_LENGTH,) if name in FLAT_LAYERS else ROW_LENGTHS
        for element in arguments.element or ["bf16", "f32"]:
            for length in arguments.row_length or lengths:
                rows = max((arguments.mebibytes << 20) // (ELEMENT_BYTES[element] * length), 1)
                layers.append(Layer(name, (rows, length), element, arguments.dynamic))
    return layers


def compare(
    device: Device, layer: Layer, cubins: Mapping[str, Future[bytes]], rounds: int
) -> list[Row]:
    """Checks every contender, and times the right ones together."""
    from measure import Launch, LayerProblem, time_interleaved

    problem = LayerProblem(layer)
    peer, library = (CUBLASLT, CUBLASLT) if layer.name == "linear_gelu" else (COPY, PYTORCH)
    rows = {name: Row(str(layer), name) for name in (peer, library, *cubins)}
    launches: dict[str, Launch] = {library: problem.pytorch}
    rows[library].relative_error = problem.error_of(problem.pytorch())
    if peer == COPY:
        launches[COPY] = problem.copy
    for schedule, cubin in cubins.items():
        try:
            launch = problem.tirx(Executable(device, cubin.result()))
            rows[schedule].relative_error = problem.check(launch)
            launches[schedule] = launch
        except TirxError as error:
            rows[schedule].failure = str(error)

    timings = time_interleaved(launches, rounds)
    rates = {
        name: (problem.copied_bytes if name == COPY else problem.moved_bytes) / timing.median / 1e3
        for name, timing in timings.items()
    }
    for name, timing in timings.items():
        rows[name].microseconds = asdict(timing)
        rows[name].gigabytes_per_second = rates[name]
        rows[name].versus_peer = rates[name] / rates[peer]
    return list(rows.values())


def main() -> int:
    arguments = parse_arguments()
    build = arguments.build.resolve()
    device, setup = open_gpu(build)
    setup["sizes"] = "dynamic" if arguments.dynamic else "static"
    # Leaving the block waits for the compilers, so that none runs during the timing.
    with ThreadPoolExecutor() as pool:
        cubins = {
            layer: {
                schedule: pool.submit(
                    compile_cubin,
                    layer.source(),
                    build,
                    device.arch,
                    "" if schedule == DEFAULT_SCHEDULE else schedule,
                )
                for schedule in arguments.schedule or [DEFAULT_SCHEDULE]
            }
            for layer in list_layers(arguments)
        }

    print(", ".join(f"{key} {value}" for key, value in setup.items()))
    print(f"Medians of {arguments.rounds}, L2 flushed; GB/s counts each operand once.")
    print(HEADING, flush=True)
    rows: list[Row] = []
    for layer, compiled in cubins.items():
        for row in compare(device, layer, compiled, arguments.rounds):
            print(row, flush=True)
            rows.append(row)
        if arguments.json:
            report = {"version": REPORT_VERSION, **setup, "rows": [asdict(row) for row in rows]}
            arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
