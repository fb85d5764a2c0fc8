"""Times fused layers against a device copy, and linear_gelu against cuBLASLt's fused call."""

import argparse
import sys
from collections.abc import Sequence

from contest import argument_parser, exit_status, run_groups, settings_of
from layers import LAYERS, Layer
from matmul import parse_shape

ELEMENT_BYTES = {"bf16": 2, "f16": 2, "f32": 4}
OPERAND_MEBIBYTES = 256
ROW_LENGTHS = tuple(1024 << shift for shift in range(8))
# The length of a row matters little to these, so by default they run with one.
FLAT_LAYERS, FLAT_ROW_LENGTH = ("sum", "add"), 8192


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__, rounds=30)
    parser.add_argument("layers", nargs="*", help=f"some of {', '.join(LAYERS)}; default: all")
    parser.add_argument("--element", action="append", choices=ELEMENT_BYTES)
    parser.add_argument("--row-length", type=int, nargs="+", help="in elements")
    parser.add_argument(
        "--mebibytes", type=int, default=OPERAND_MEBIBYTES, help="of each large operand"
    )
    parser.add_argument(
        "--product", type=parse_shape, default="4096x14336x4096", help="MxNxK of linear_gelu"
    )
    parser.add_argument("--dynamic", action="store_true", help="compile without knowing the sizes")
    arguments = parser.parse_args()
    if unknown := set(arguments.layers) - set(LAYERS):
        parser.error(f"there is no layer '{min(unknown)}'; use {', '.join(LAYERS)}")
    if min([arguments.mebibytes, *(arguments.row_length or [])]) < 1:
        parser.error("sizes must be at least 1")
    return arguments


def row_layers(
    name: str,
    elements: Sequence[str] = ("bf16", "f32"),
    lengths: Sequence[int] | None = None,
    mebibytes: int = OPERAND_MEBIBYTES,
    dynamic: bool = False,
) -> list[Layer]:
    return [
        Layer(
            name,
            (max((mebibytes << 20) // (ELEMENT_BYTES[element] * length), 1), length),
            element,
            dynamic,
        )
        for element in elements
        for length in lengths or ((FLAT_ROW_LENGTH,) if name in FLAT_LAYERS else ROW_LENGTHS)
    ]


def list_layers(arguments: argparse.Namespace) -> list[Layer]:
    layers = []
    for name in arguments.layers or LAYERS:
        if name == "linear_gelu":
            elements = arguments.element or ["bf16"]
            layers += [Layer(name, arguments.product, each, arguments.dynamic) for each in elements]
        else:
            elements, lengths = arguments.element or ["bf16", "f32"], arguments.row_length
            layers += row_layers(name, elements, lengths, arguments.mebibytes, arguments.dynamic)
    return layers


def main() -> int:
    arguments = parse_arguments()
    options = {"sizes": "dynamic" if arguments.dynamic else "static"}
    groups = [list_layers(arguments)]
    return exit_status(run_groups(arguments, groups, settings_of(arguments), options))


if __name__ == "__main__":
    sys.exit(main())
