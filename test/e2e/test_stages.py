"""Every stage can be read back, and the last one uses the instructions that it should."""

import re

import pytest
from contractions import MATMUL, Contraction
from harness import EXAMPLES, JAX, PROGRAMS, instructions
from references import TILE_EXAMPLES

STAGES = ["tile", "placed", "pipelined", "specialized", "explicit", "nvvm"]

ALIGNED = {
    name: JAX / f"{name}.mlir"
    for name in ["matmul", "matmul_nt_f32", "matmul_narrow_outer", "batch_matmul", "matmul_exp"]
}
ALIGNED |= {name: EXAMPLES / f"{name}.mlir" for name in TILE_EXAMPLES}
ALIGNED["dynamic"] = MATMUL.on_tensors()
ALIGNED["residual"] = """
!t = tensor<512x512xbf16>
func.func @main(%a: !t, %b: !t, %r: !t) -> !t {
  %zero = arith.constant dense<0.0> : !t
  %p = linalg.matmul ins(%a, %b : !t, !t) outs(%zero : !t) -> !t
  %s = arith.addf %p, %r : !t
  return %s : !t
}"""
ALIGNED["large"] = Contraction("km,nk->mn", "f16", dict.fromkeys("mnk", 4096)).on_tensors()


@pytest.mark.parametrize("name", ["matmul_exp", "dynamic", "gathered_rows", "online_softmax"])
def test_each_stage_continues_to_the_same_instructions(tirx, name):
    expected = instructions(tirx.emit(ALIGNED[name], "ptx").read_text())
    assert len(expected) > 100
    for stage in STAGES:
        continued = tirx.emit(tirx.emit(ALIGNED[name], stage), "ptx")
        assert instructions(continued.read_text()) == expected, stage


def test_each_stage_leaves_its_own_output_alone(tirx):
    for stage in STAGES:
        once = tirx.emit(ALIGNED["online_softmax"], stage)
        assert tirx.emit(once, stage).read_text() == once.read_text(), stage


def sass_of(tirx, source):
    """The machine code, which must come without a message: no spill and no C75xx note."""
    output = tirx.scratch / "kernel.sass"
    done = tirx.try_emit(source, "sass", output)
    if done.returncode == 1 and "nvdisasm" in done.stderr:
        pytest.skip("nvdisasm is not installed")
    assert (done.returncode, done.stderr) == (0, "")
    return output.read_text()


@pytest.mark.parametrize("name", ALIGNED)
def test_aligned_programs_use_tensor_cores_and_tma(tirx, name):
    sass = sass_of(tirx, ALIGNED[name])
    assert {"sm_100a": "UTCHMMA", "sm_90a": "HGMMA"}[tirx.arch] in sass
    assert "UTMALDG" in sass
    assert not re.search(r"\b(STL|LDL)\b", sass)


@pytest.mark.parametrize(
    "source",
    [
        JAX / "matmul_ragged.mlir",
        Contraction(element="f32").on_tensors(),
        PROGRAMS / "dynamic_bias_relu.mlir",
    ],
    ids=["matmul_ragged", "f32", "dynamic_bias_relu"],
)
def test_other_programs_assemble_without_spills(tirx, source):
    assert not re.search(r"\b(STL|LDL)\b", sass_of(tirx, source))


def test_a_static_bias_assembles_without_spills(tirx):
    dynamic = (PROGRAMS / "dynamic_bias_relu.mlir").read_text()
    source = dynamic.replace("?", "4096").replace("empty(%m, %n)", "empty()")
    assert not re.search(r"\b(STL|LDL)\b", sass_of(tirx, source))
