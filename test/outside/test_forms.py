"""docs/calibration.md must list every Blackwell form that tirx emits."""

import pytest
from contractions import Contraction
from forms import blackwell_lines, executed_forms, form, vouchers
from harness import EXAMPLES, JAX, PROGRAMS, ROOT
from launches import call, run_program

SIZES = {"m": 512, "n": 768, "k": 256}
TILES = [f"128x{n}x64" for n in (16, 32, 64, 96, 128, 192, 256)] + ["128x64x16", "128x64x32"]
SCHEDULES = ["", "copy=sync", "warp-specialize=0", "consumers=2", "scheduler=grid"]
SCHEDULES += [
    "cta-group=1",
    "cta-group=1,cluster=2x2",
    "cta-group=2,cluster=2x2",
    "cluster=4x1",
    "scheduler=clc",
    "scheduler=clc,cta-group=1",
]
FILES = [*EXAMPLES.glob("*.mlir"), *PROGRAMS.glob("*.mlir"), *JAX.glob("*.mlir")]
FILES += [*ROOT.glob("examples/precision/*.mlir"), *ROOT.glob("examples/gemm/*.mlir")]
FILES += ROOT.glob("examples/attention/*.mlir")


def check(source, folder, schedule=""):
    done = call("tirx-opt", source, "--arch=sm_100a", "--emit=ptx", f"--schedule={schedule}")
    assert done.returncode == 0, done.stderr
    lines = blackwell_lines(done.stdout, folder)
    emitted = {form(mnemonic) for mnemonic in lines.values()}
    assert bool(emitted) >= ("tcgen05" in done.stdout)
    if emitted:
        outcome = run_program(done.stdout, [], 0, "--coverage")
        assert outcome.status == 0, outcome.messages
        emitted |= executed_forms(outcome, lines)
    assert sorted(emitted - vouchers().keys()) == []


def check_contraction(contraction, folder, schedule):
    (folder / "product.mlir").write_text(contraction.on_tensors())
    check(folder / "product.mlir", folder, schedule)


@pytest.mark.parametrize("source", sorted(FILES), ids=lambda path: path.stem)
def test_programs(source, tmp_path):
    check(source, tmp_path)


@pytest.mark.parametrize("tile", TILES)
@pytest.mark.parametrize(("equation", "element"), [("mk,nk->mn", "bf16"), ("km,kn->mn", "f16")])
def test_tiles(equation, element, tile, tmp_path):
    check_contraction(Contraction(equation, element, SIZES), tmp_path, f"tile={tile}")


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_schedules(schedule, tmp_path):
    check_contraction(Contraction(sizes=SIZES), tmp_path, schedule)


@pytest.mark.parametrize("schedule", ["cta-group=1", "cta-group=2", "tile=128x64x32"])
@pytest.mark.parametrize("equation", ["mk,nk->mn", "km,kn->mn"])
@pytest.mark.parametrize("element", ["i8", "f8E4M3FN", "f8E5M2", "f32"])
def test_other_types(element, equation, schedule, tmp_path):
    if (element, equation, schedule) == ("f32", "km,kn->mn", "cta-group=2"):
        pytest.skip("threads transpose this B, and a pair needs TMA to load it")
    contraction = Contraction(equation, element, SIZES, "i32" if element == "i8" else "f32")
    check_contraction(contraction, tmp_path, schedule + ",tf32=1" * (element == "f32"))
