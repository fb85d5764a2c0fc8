"""Measures every target for speed in one run on one GPU, and says which hold.

With shapes or another flag of `./dev bench --matmul`, it is that benchmark instead.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import attention
import fused
import markdown_tables
import matmul
import plot
from contest import Case, Settings, argument_parser, exit_status, run_groups
from programs import Compilation, Fp8Matmul, Matmul, Model
from results import Run

FP8_SIDES = (4096, 8192)
LAYERS = ("softmax", "rmsnorm", "layernorm", "sum", "row_sum", "add")


def list_groups() -> dict[str, Sequence[Sequence[Case]]]:
    """By work. Each group gets a process, so those whose peers compile slowly are small."""
    fp8 = [Fp8Matmul(side, side, side, result) for result in ("bf16", "f32") for side in FP8_SIDES]
    return {
        "matmul": [[Matmul(*shape) for shape in matmul.DEFAULT_SHAPES]],
        "fp8": [fp8],
        "epilogues": [[Model(name)] for name in ("linear_gelu", "matmul_exp", "swiglu_mlp")],
        "attention": [attention.list_cases(size) for size in attention.HEAD_SIZES],
        "layers": [[layer for name in LAYERS for layer in fused.row_layers(name)]],
        "decoder": [[Model("decoder_block")]],
        "compile": [[Compilation(Matmul(4096, 4096, 4096))]],
    }


def main() -> int:
    groups = list_groups()
    parser = argument_parser(__doc__, rounds=100, has_schedules=False)
    parser.add_argument("--only", nargs="+", choices=groups, help="measure only these")
    parser.add_argument("--replay", type=Path, help="a file of --json to use in place of a GPU")
    parser.add_argument("--plot", type=Path, help="where to write the ratios as SVG")
    parser.add_argument("--markdown", type=Path, help="where to write all figures as tables")
    arguments, others = parser.parse_known_args()
    if others:
        return matmul.main()
    if arguments.replay:
        run = Run.read(arguments.replay)
    else:
        chosen = [
            each for work in groups if work in (arguments.only or groups) for each in groups[work]
        ]
        run = run_groups(arguments, chosen, Settings(arguments.rounds, autotune=True), {})
    print(f"\nSpeed as a ratio to the fastest peer; means are geometric. {run.describe()}\n")
    print(markdown_tables.summary(run, is_aligned=True))
    for path, render in (
        (arguments.plot, plot.draw),
        (arguments.markdown, markdown_tables.everything),
    ):
        if path:
            try:
                path.write_text(render(run), encoding="utf-8")
            except OSError as error:
                sys.exit(f"bench: {error}")
    return exit_status(run)


if __name__ == "__main__":
    sys.exit(main())
