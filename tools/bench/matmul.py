"""Times matmuls that tirx compiles from linalg against cuBLAS, interleaved on one GPU."""

import argparse
import re
import sys

from contest import Case, argument_parser, exit_status, run_groups, settings_of
from programs import Fp8Matmul, Matmul

DEFAULT_SHAPES = (
    (1024, 1024, 1024),
    (2048, 2048, 2048),
    (4096, 4096, 4096),
    (8192, 8192, 8192),
    (4096, 14336, 4096),
    (4096, 4096, 14336),
    (8192, 6144, 4096),
    (128, 8192, 8192),
    (16, 14336, 4096),
    (256, 256, 65536),
    (8192, 8192, 64),
    (4000, 3000, 5000),
)


def parse_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*x[1-9]\d*)?", text):
        raise argparse.ArgumentTypeError(f"expected MxNxK or one size for all, not '{text}'")
    sizes = tuple(map(int, text.split("x")))
    return sizes if len(sizes) == 3 else sizes * 3


def main() -> int:
    parser = argument_parser(__doc__, rounds=50)
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    parser.add_argument("--element", choices=("bf16", "f16", "f32", "e4m3"), default="bf16")
    parser.add_argument("--transposed-b", action="store_true", help="store B as NxK, as e4m3 does")
    parser.add_argument("--autotune", action="store_true", help="add tirx and Triton, autotuned")
    arguments = parser.parse_args()
    if arguments.autotune and arguments.element not in ("bf16", "f16"):
        parser.error("--autotune takes bf16 or f16")
    is_fp8 = arguments.element == "e4m3"
    cases: list[Case] = [
        Fp8Matmul(m, n, k) if is_fp8 else Matmul(m, n, k, arguments.element, arguments.transposed_b)
        for m, n, k in arguments.shapes or DEFAULT_SHAPES
    ]
    options = {
        "element": arguments.element,
        "b": "NxK" if arguments.transposed_b or is_fp8 else "KxN",
    }
    settings = settings_of(arguments, arguments.autotune)
    return exit_status(run_groups(arguments, [cases], settings, options))


if __name__ == "__main__":
    sys.exit(main())
