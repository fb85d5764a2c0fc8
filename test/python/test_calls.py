"""Compiling, and calls on CPU arrays."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from built_package import BUILD
from samples import TWO_RESULTS, make_axpy, matmul_source

import tirx
from tirx._runtime import View

SMALL_MATMUL = """
func.func @product(%a: memref<64x64xf16>, %c: memref<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0.0> : tensor<64x64xf32>
  tile.launch "product" {
    %x = tile.load %a[%c0, %c0] : memref<64x64xf16> -> tensor<64x64xf16>
    %y = tile.mma %x, %x, %zero : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf32>
    tile.store %y, %c[%c0, %c0] : tensor<64x64xf32>, memref<64x64xf32>
  }
  return
}"""
SCALAR = """
func.func @keep(%value: TYPE) -> tensor<TYPE> {
  %result = tensor.splat %value : tensor<TYPE>
  return %result : tensor<TYPE>
}"""


@pytest.fixture(scope="module")
def matmul():
    return tirx.compile(matmul_source(), device="sim", sms=4)


@pytest.fixture(scope="module")
def axpy():
    return make_axpy(device="sim")


def integers(*shape):
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(np.float16)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_views_of_any_strides(matmul):
    a, b = integers(70, 72), integers(64, 80)
    for left, right in [
        (a[:, :64], b),
        (a[1:, 3:67], b[:, ::2]),
        (b.T, b),
        (np.broadcast_to(a[0, :64], (9, 64)), b),
        (a[:0, :64], b),
    ]:
        np.testing.assert_array_equal(matmul(left, right), left @ right)
        np.testing.assert_array_equal(matmul(OnlyDLPack(left), OnlyDLPack(right)), left @ right)


def test_arguments_that_are_only_read_may_be_one_array(matmul):
    """On whichever side of them the result lies."""
    executable, (low, high) = matmul._executable(None), (0, 8192)
    memory = executable.device.allocate(2 * high)
    executable.device.write(memory, (ones := np.ones(high, np.float16)).ctypes.data, 2 * high)
    for read, written in [(low, high), (high, low)]:
        a, c = (View(memory + offset, "f16", (8, 8), (8, 1)) for offset in (read, written))
        executable.launch([a, a], [c], 0, 0, 0)
    executable.device.read(memory, ones.ctypes.data, 2)
    assert ones[0] == 8 * 8 * 8


def test_a_written_view_changes_and_its_gaps_do_not(axpy):
    memory = np.arange(600, dtype=np.float32)
    expected = memory.copy()
    expected[1::2] += 2 * expected[::2]
    assert axpy(2, memory[::2], y=memory[1::2]) is None
    np.testing.assert_array_equal(memory, expected)


@pytest.mark.parametrize(
    ("element", "given", "expected"),
    [("f16", 0.1, np.float16(0.1)), ("f64", 3, 3.0), ("i64", -(2**63), -(2**63)), ("i1", True, 1)],
)
def test_scalars(element, given, expected):
    assert tirx.compile(SCALAR.replace("TYPE", element), device="sim")(given) == expected


def test_wrong_arguments_are_named(axpy):
    both = tirx.compile(TWO_RESULTS, device="sim")
    x, whole = np.ones(8, np.float32), np.ones(8, np.int32)
    frozen = np.broadcast_to(x.copy(), 8)
    for call, message in [
        (lambda: axpy(1.0, x, frozen), "'y': the program writes it, but it is read-only"),
        (lambda: axpy(1.0, x, OnlyDLPack(frozen)), "'y': the program writes it"),
        (lambda: axpy(1.0, x[1:], x[:-1]), "'y' is written, so it must not overlap 'x'"),
        (lambda: axpy(1.0, x[::-1], x.copy()), "'x': dimension 0 has the negative stride"),
        (lambda: axpy(1.0, [1.0], x), "'x': expected an array or a number, got list"),
        (lambda: axpy(1.0, x.astype(">f4"), x), "'x': tirx has no element type for >f4"),
        (lambda: axpy(1.0, np.zeros(8, "f4,i1")["f0"], x), "'x': its strides are not whole"),
        (lambda: axpy(1.0, OnlyDLPack(x.astype(complex)), x), "'x': tirx has no arrays"),
        (lambda: axpy(np.clongdouble(1j), x, x), "'scale': expected an array or a num"),
        (lambda: both(whole, 1, 2), "'both' takes 2 arguments, got 3"),
        (lambda: both(x, 1), "'arg0': expected element type i32, got f32"),
        (lambda: both(whole[None], 1), "'arg0': expected rank 1"),
        (lambda: both(None, 1), "'arg0': expected an array of i32, got None"),
        (lambda: both(whole, 2**70), "'arg1': expected a number that i32 can hold"),
    ]:
        with pytest.raises(tirx.ArgumentError, match=message):
            call()


def test_every_stage_is_that_of_the_tool(matmul, tmp_path):
    path = tmp_path / "matmul.mlir"
    path.write_text(SMALL_MATMUL)
    program = tirx.compile(path, arch="sm_90a", schedule={"stages": 2, "warp_specialize": False})
    flags = ["--arch=sm_90a", "--schedule=stages=2,warp-specialize=0"]
    for stage in ("tile", "explicit", "ptx", "header"):
        command = [BUILD / "bin/tirx-opt", path, *flags, f"--emit={stage}"]
        assert program.emit(stage).split() == subprocess.check_output(command, text=True).split()
    assert "HGMMA" in program.emit("sass")
    assert program.emit("cubin").startswith(b"\x7fELF")
    assert "tcgen05.mma" in matmul.emit("ptx")
    assert "wgmma" in matmul.emit("ptx", arch="sm_90a")
    assert tirx.compile(program.emit("placed"), device="sim").arch == "sm_90a"


def test_what_cannot_compile_says_why():
    for source, options, message in [
        ("\n  nonsense", {"name": "mine.mlir"}, "mine.mlir:2:3: error"),
        (TWO_RESULTS, {"schedule": "colour=red"}, "colour"),
        (TWO_RESULTS, {"arch": "sm_80"}, "unknown arch"),
        (TWO_RESULTS, {"device": "tpu"}, "unknown device"),
        (TWO_RESULTS, {"seed": "7"}, "seed must be an integer"),
        (TWO_RESULTS, {"sms": 2**32 + 1}, "sms must be an integer below"),
        ("examples/gemm/matmul.mlir", {}, "for a file, pass pathlib.Path"),
    ]:
        with pytest.raises(tirx.CompileError, match=message):
            tirx.compile(source, **options)
    with pytest.raises(TypeError, match="unknown option 'schedul'"):
        tirx.compile(TWO_RESULTS, schedul="stages=2")


def test_the_compiler_judges_a_files_encoding(tmp_path):
    path = tmp_path / "both.mlir"
    path.write_text(f"// größe{TWO_RESULTS}", encoding="latin-1")
    assert tirx.compile(path).name == "both"
    path.write_text(TWO_RESULTS, encoding="utf-16")
    with pytest.raises(tirx.CompileError, match="this is UTF-16"):
        tirx.compile(path)


def test_a_finding_is_a_launch_error():
    source = """
func.func @stray(%x: memref<4xi32>, %at: index) {
  tile.launch "stray" warps 2 {
    tile.per_thread {
      %thread = tile.thread_id
      %number = arith.index_cast %thread : index to i32
      memref.store %number, %x[%at] : memref<4xi32>
    }
  }
  return
}"""
    with pytest.raises(tirx.LaunchError, match=r"(?s)race.*stray\.mlir:7"):
        tirx.compile(source, name="stray.mlir", device="sim")(np.zeros(4, np.int32), 0)


def test_a_program_can_be_copied_and_pickled(matmul, axpy):
    assert copy.deepcopy({"layer": axpy})["layer"] is axpy
    a = integers(8, 8)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(matmul))(a, a), a @ a)


def test_threads_share_a_function(axpy):
    def scaled(size):
        y = np.zeros(size, np.float64)
        axpy(size, np.ones(size), y)
        return y

    with ThreadPoolExecutor(4) as pool:
        for size, y in enumerate(pool.map(scaled, range(12))):
            np.testing.assert_array_equal(y, np.full(size, size))


def test_importing_loads_no_framework_compiler_or_driver():
    code = "import sys, tirx; print(*sys.modules); print(open('/proc/self/maps').read())"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "libtirx_runtime" in loaded
    assert not {"torch", "jax", "numpy"} & set(loaded.split())
    assert "libtirx_compiler" not in loaded
    assert "libcuda" not in loaded


def test_the_libraries_export_only_tirxs_names():
    for name in ("lib/libtirx_compiler.so", "lib/libtirx_runtime.so", "_native.abi3.so"):
        command = ["nm", "--dynamic", "--defined-only", BUILD / "python/tirx" / name]
        symbols = subprocess.check_output(command, text=True).split()[2::3]
        assert symbols
        assert [each for each in symbols if not each.startswith(("tirx_", "PyInit_"))] == []
