"""Times fused layers against a device copy, and linear_gelu against cuBLASLt's fused call."""

import argparse
import sys
from dataclasses import dataclass

from contest import Cubins, Outcome, argument_parser, check_and_time, run_cases
from layers import LAYERS, Layer
from matmul import parse_shape
from tirx_runtime import Device

COPY, PYTORCH, CUBLASLT = "copy", "PyTorch", "cuBLASLt"
ELEMENT_BYTES = {"bf16": 2, "f16": 2, "f32": 4}
ROW_LENGTHS = (1024, 4096, 16384, 32768, 131072)
# The length of a row matters little to these, so by default they run with one.
FLAT_LAYERS, FLAT_ROW_LENGTH = ("sum", "add"), 8192
HEADING = f"{'layer':<34} median us  spread    GB/s  / peer    error  contender"


@dataclass
class Row(Outcome):
    """One contender on one layer. The peer is the copy, by bytes a second, or else cuBLASLt."""

    layer: str
    gigabytes_per_second: float | None = None
    versus_peer: float | None = None

    def __str__(self) -> str:
        if self.failure:
            return f"{self.layer:<34} {self.contender}: FAILED: {self.failure}"
        return (
            f"{self.layer:<34} {self.time_and_spread(9)} {self.gigabytes_per_second:7.0f}"
            f" {self.versus_peer:7.3f} {self.relative_error:8.1e}  {self.contender}"
        )


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__, rounds=30)
    parser.add_argument("layers", nargs="*", help=f"some of {', '.join(LAYERS)}; default: all")
    parser.add_argument("--element", action="append", choices=ELEMENT_BYTES)
    parser.add_argument("--row-length", type=int, nargs="+", help="in elements")
    parser.add_argument("--mebibytes", type=int, default=256, help="of each large operand")
    parser.add_argument(
        "--product", type=parse_shape, default="4096x14336x4096", help="MxNxK of linear_gelu"
    )
    parser.add_argument("--dynamic", action="store_true", help="compile without knowing the sizes")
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


def compare(device: Device, layer: Layer, cubins: Cubins, rounds: int) -> list[Row]:
    """Checks every contender, and times the right ones together."""
    from measure import Launch, LayerProblem

    problem = LayerProblem(layer)
    peer, library = (CUBLASLT, CUBLASLT) if layer.name == "linear_gelu" else (COPY, PYTORCH)
    rows = {name: Row(str(layer), contender=name) for name in (peer, library, *cubins)}
    launches: dict[str, Launch] = {library: problem.pytorch}
    rows[library].relative_error = problem.error_of(problem.pytorch())
    if peer == COPY:
        launches[COPY] = problem.copy
    rates = {
        name: (problem.copied_bytes if name == COPY else problem.moved_bytes) / median / 1e3
        for name, median in check_and_time(device, problem, launches, cubins, rows, rounds).items()
    }
    for name, rate in rates.items():
        rows[name].gigabytes_per_second = rate
        rows[name].versus_peer = rate / rates[peer]
    return list(rows.values())


def main() -> int:
    arguments = parse_arguments()
    settings = {"sizes": "dynamic" if arguments.dynamic else "static"}
    legend = f"GB/s counts each operand once.\n{HEADING}"
    rows = run_cases(arguments, list_layers(arguments), compare, settings, legend)
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
