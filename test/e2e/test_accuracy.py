"""tirx-run --accuracy, against the same figures from NumPy."""

import re
import subprocess

import numpy as np
import pytest
from contractions import Contraction
from harness import JAX, ROOT, normal
from random_arrays import ArrayGraph
from random_linalg import Graph
from random_tiles import Program
from references import JAX_PROGRAMS, TILE_EXAMPLES, attention
from test_jax import arguments_of

HEADS = [(2, 150, 128)] * 3
EXAMPLES = {
    "tile/gated_products": [(77, 131), (131, 45), (131, 45)],
    "tile/gathered_rows": [(200, 72), (130,), (72, 136)],
    "tile/chained_products": [(130, 128), (128, 72), (72, 128)],
    "tile/online_softmax": [(2, 130, 64), (2, 200, 64), (2, 200, 64)],
    "attention/softmax_attention": HEADS,
    "attention/linear_attention": HEADS,
}
REFERENCES = TILE_EXAMPLES | {
    "softmax_attention": lambda q, k, v: attention(q, k, v, causal=True),
    "linear_attention": lambda q, k, v: np.tril(q @ k.swapaxes(1, 2)) @ v,
}
# Constants keep their narrow values in the reference, and NumPy's are exact.
CONSTANT_ROUNDING = 1e-6


def accuracy(tirx, source, arrays, folder, *flags):
    for position, array in enumerate(arrays):
        np.save(folder / f"{position}.npy", array)
    inputs = [f"--input={folder}/{position}.npy" for position in range(len(arrays))]
    command = [tirx.binaries / "tirx-run", tirx.file(source), "--accuracy", *inputs, *flags]
    command += [f"--arch={tirx.arch}", f"--device={tirx.device}"]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


@pytest.mark.parametrize("on_memrefs", [False, True])
def test_figures(tirx, on_memrefs, tmp_path):
    a, b, c = normal("bf16", (24, 64), (64, 40), (24, 40))
    source = Contraction().on_memrefs() if on_memrefs else Contraction().on_tensors()
    arrays = [a, b, c][: 2 + on_memrefs]
    done = accuracy(tirx, source, arrays, tmp_path, f"--output={tmp_path}/out.npy")
    assert done.returncode == 0, done.stderr

    exact = a.astype(np.float64) @ b + c * on_memrefs
    errors = np.abs(np.load(tmp_path / "out.npy") - exact)
    ulps = errors / 2.0 ** (np.floor(np.log2(np.abs(exact))) - 7)
    pattern = r"relative error (\S+)\n  worst: (\S+) ULP at \[(\d+), (\d+)\]"
    relative, worst, row, column = map(float, re.search(pattern, done.stdout).groups())
    assert relative == pytest.approx(np.linalg.norm(errors) / np.linalg.norm(exact), rel=0.01)
    assert worst == pytest.approx(ulps.max(), rel=0.01)
    assert ulps[int(row), int(column)] == pytest.approx(ulps.max())


@pytest.fixture
def one_target(tirx):
    if tirx.device == "sim" and tirx.arch != "sm_100a":
        pytest.skip("the reference is the same for both targets")
    return tirx


def check_reference(tirx, source, arrays, exact, folder):
    """The whole reference shows in the relative error, and two of its elements are printed."""
    done = accuracy(tirx, source, arrays, folder, f"--output={folder}/out.npy")
    assert done.returncode == 0, done.stderr
    assert "left out" not in done.stdout
    error = np.linalg.norm(np.load(folder / "out.npy") - exact) / np.linalg.norm(exact)
    relative = float(re.search(r"relative error (\S+)", done.stdout)[1])
    assert relative == pytest.approx(error, rel=0.01)
    elements = re.findall(r"at \[(.*)\]: \S+ instead of (\S+)", done.stdout)
    assert len(elements) == (2 if error else 0)
    for place, value in elements:
        wanted = exact[tuple(map(int, re.findall(r"\d+", place)))]
        assert float(value) == pytest.approx(wanted, abs=CONSTANT_ROUNDING * np.abs(exact).max())


@pytest.mark.parametrize("name", JAX_PROGRAMS)
def test_jax_program(one_target, name, tmp_path):
    path = JAX / f"{name}.mlir"
    arrays, _ = arguments_of(path)
    check_reference(one_target, path, arrays, JAX_PROGRAMS[name](*arrays), tmp_path)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(one_target, name, tmp_path):
    path = ROOT / "examples" / f"{name}.mlir"
    arrays = normal("bf16", *EXAMPLES[name])
    if path.stem == "gathered_rows":
        arrays[1] = np.random.default_rng(0).integers(-20, 220, arrays[1].shape, np.int32)
    check_reference(one_target, path, arrays, REFERENCES[path.stem](*arrays), tmp_path)


def test_a_row_that_the_device_shares_in_a_cluster(one_target, tmp_path):
    source = (JAX / "softmax.mlir").read_text().replace("1000x", "60000x").replace("<300x", "<2x")
    assert "tile.reduce cluster" in one_target.emit(source, "tile").read_text()
    arrays = normal("f32", (2, 60000))
    check_reference(one_target, source, arrays, JAX_PROGRAMS["softmax"](*arrays), tmp_path)


@pytest.mark.parametrize("kind", [Program, Graph, ArrayGraph])
@pytest.mark.parametrize("seed", range(4))
def test_generated_programs_have_no_error(one_target, kind, seed, tmp_path):
    """They never round, and test_random.py holds the device's results against NumPy."""
    program = kind(seed)
    arrays = program.arguments() if kind is Program else [each.data for each in program.arguments]
    done = accuracy(one_target, program.text, arrays, tmp_path)
    assert done.returncode == 0, done.stderr
    assert set(re.findall(r"against float64: (.*)", done.stdout)) <= {"exact", "relative error 0"}
    assert "against float64" in done.stdout
    assert "left out" not in done.stdout


def test_an_op_without_a_rule_is_refused(tirx, tmp_path):
    source = """func.func @main(%a: memref<32xi32>) {
      tile.launch "k" {
        %c0 = arith.constant 0 : index
        %x = tile.load %a[%c0] : memref<32xi32> -> tensor<32xi32>
        %y = tile.inline_ptx pure "brev.b32 $0, $1;" (%x) : tensor<32xi32> -> tensor<32xi32>
        tile.store %y, %a[%c0] : tensor<32xi32>, memref<32xi32>
      }
      return
    }"""
    done = accuracy(tirx, source, [], tmp_path)
    assert done.returncode == 1
    assert re.search(r"mlir:5:\d+: error: 'tile.inline_ptx' cannot be evaluated", done.stderr)


def test_overflow_is_counted_apart(tirx, tmp_path):
    large = np.full((8, 16), 100.0)
    done = accuracy(tirx, Contraction(element="f16").on_tensors(), [large, large.T], tmp_path)
    assert "left out: 64 with a NaN or an infinity" in done.stdout
    assert "inf instead of 160000" in done.stdout


def test_integers(tirx, tmp_path):
    ones = np.ones((8, 8), np.int8)
    source = Contraction(element="i8", result="i32").on_tensors()
    assert "against float64: exact" in accuracy(tirx, source, [ones, ones], tmp_path).stdout


def test_a_kernel_for_the_hardware_is_refused(tirx, tmp_path):
    if tirx.arch != "sm_100a":
        pytest.skip("it is written for tensor memory")
    done = accuracy(tirx, ROOT / "examples/attention/flash_attention_4.mlir", [], tmp_path)
    assert done.returncode == 1
    assert re.search(
        r"flash_attention_4.mlir:\d+:\d+: error: .* no meaning in float64", done.stderr
    )


def test_the_reference_sees_an_input_whose_elements_share_an_address(tirx, tmp_path):
    source = """
    func.func @negate(%x: tensor<8xf32>) -> tensor<8xf32> {
      %y = arith.negf %x : tensor<8xf32>
      return %y : tensor<8xf32>
    }"""
    done = accuracy(tirx, source, normal("f32", (8,)), tmp_path, "--view=arg0=strides=0")
    assert "against float64: relative error 0\n" in done.stdout, done.stdout + done.stderr
