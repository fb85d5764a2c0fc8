"""Times attention that tirx compiles from linalg against cuDNN, interleaved on one GPU."""

import argparse
import statistics
import sys
from collections.abc import Sequence

from attention_program import Attention
from contest import argument_parser, exit_status, run_groups, settings_of
from results import CUDNN, TIRX

# Every case has this many tokens, and heads that are this wide together.
TOKENS, MODEL_WIDTH = 16384, 2048
HEAD_SIZES, LENGTHS = (64, 128, 256), (1024, 2048, 4096, 8192, 16384)


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__, rounds=30)
    parser.add_argument("--length", type=int, nargs="+", default=LENGTHS)
    parser.add_argument("--head-size", type=int, nargs="+", choices=HEAD_SIZES, default=[128])
    parser.add_argument(
        "--decode",
        type=int,
        nargs="+",
        default=[],
        metavar="QUERIES",
        help="time decoding, with so many queries for each head of keys",
    )
    parser.add_argument("--element", choices=("bf16", "f16"), default="bf16")
    arguments = parser.parse_args()
    if min([*arguments.length, *arguments.decode]) < 1:
        parser.error("lengths and queries must be at least 1")
    return arguments


def list_cases(
    head_size: int,
    lengths: Sequence[int] = LENGTHS,
    element: str = "bf16",
    decode: Sequence[int] = (),
) -> list[Attention]:
    kinds = [(False, few) for few in decode] or [(False, 0), (True, 0)]
    return [
        Attention(
            max(TOKENS // length, 1) * MODEL_WIDTH // head_size,
            length,
            head_size,
            causal,
            element,
            few,
        )
        for causal, few in kinds
        for length in lengths
    ]


def main() -> int:
    arguments = parse_arguments()
    groups = [
        list_cases(size, arguments.length, arguments.element, arguments.decode)
        for size in arguments.head_size
    ]
    run = run_groups(arguments, groups, settings_of(arguments), {"element": arguments.element})
    for name in (name for name in run.results[0].outcomes if name.startswith(TIRX)):
        ratios = [result.ratio(name, [CUDNN]) or 0 for result in run.results]
        if all(ratios):
            print(f"geometric mean {statistics.geometric_mean(ratios):.3f}  {name}")
    return exit_status(run)


if __name__ == "__main__":
    sys.exit(main())
