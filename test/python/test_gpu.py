"""PyTorch, JAX and CuPy on a real GPU."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import manual
import numpy as np
import pytest
from built_package import BUILD, ROOT
from samples import TWO_RESULTS, make_axpy, matmul_source

import tirx
from tirx._driver import gpu_arch

if not gpu_arch():
    pytest.skip("needs a Hopper or Blackwell GPU", allow_module_level=True)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
torch = pytest.importorskip("torch")
SLEEP_CYCLES = 100_000_000  # far longer than the host takes to enqueue


def integers(*shape, dtype=torch.bfloat16):
    """Their products are exact."""
    return torch.randint(-1, 2, shape, device="cuda").to(dtype)


def product(a, b):
    return (a.double() @ b.double()).to(a.dtype)


def run_python(code, *launcher):
    environment = os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{ROOT}/test/support"}
    command = [*launcher, sys.executable, "-c", textwrap.dedent(code)]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def matmul():
    return tirx.compile(matmul_source("bf16"))


@pytest.fixture(params=["in C", "in Python"])
def path(request):
    """Gives a program's call, by one path or the other."""
    if request.param == "in C":
        return lambda program: program
    return lambda program: lambda *arguments: program._run(arguments, None)


def test_strided_views(matmul, path):
    a, b = integers(300, 264), integers(256, 520)
    for left, right in [(a[:, :256], b), (a[1:, 3:259], b[:, ::2]), (b.T, b), (a[:0, :256], b)]:
        assert torch.equal(path(matmul)(left, right), product(left, right))


def test_torch_takes_the_path_in_c(monkeypatch):
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        pytest.skip("this PyTorch lacks DLPack's exchange API")
    program = tirx.compile(TWO_RESULTS)
    monkeypatch.setattr(program, "_run", None)
    x = torch.arange(1000, dtype=torch.int32, device="cuda")
    total, converted = program(x[5:], 4)
    assert torch.equal(total, x[5:] + 4)
    assert torch.equal(converted, x[5:].float())


def test_parameters_and_workspace(path):
    a, b = torch.nn.Parameter(integers(128, 256)), integers(256, 128)
    split = tirx.compile(matmul_source("bf16"), schedule="split-k=4")
    assert torch.equal(path(split)(a, b), product(a, b))


def test_the_current_stream(path):
    axpy = path(make_axpy())
    x, y = torch.zeros(5000, device="cuda"), torch.zeros(5000, device="cuda")
    axpy(1.0, x, y)
    x.fill_(0)  # loads PyTorch's kernel, which waits for the GPU
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLEEP_CYCLES)
        x.fill_(2)
        axpy(3.0, x, y)
        assert not torch.cuda.current_stream().query(), "the call must not wait"
        assert (y == 6).all()


def test_a_cuda_graph(path):
    split = path(tirx.compile(matmul_source("bf16"), schedule="split-k=2"))
    a, b, graph = integers(256, 256), integers(256, 128), torch.cuda.CUDAGraph()
    split(a, b)
    with torch.cuda.graph(graph):
        c = split(a, b)
    for _ in range(2):
        a.copy_(integers(256, 256))
        graph.replay()
        assert torch.equal(c, product(a, b))


def test_threads(matmul):
    def is_right(rows):
        a, b = integers(rows, 128), integers(128, 64)
        return all(torch.equal(matmul(a, b), product(a, b)) for _ in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(100, 108)))


def test_wrong_arguments(matmul):
    a = integers(64, 64)
    matmul(a, a)
    for wrong, message in [
        (a.cpu(), "CPU"),
        (a.half(), "f16"),
        (a[0], "rank"),
        (a.cfloat(), "com"),
    ]:
        with pytest.raises(tirx.ArgumentError, match=f"'arg1'.*{message}"):
            matmul(a, wrong)


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_torch_compile(matmul, mode):
    suffix = mode.replace("-", "_")
    multiply = tirx.torch_op(f"gpu_test::matmul_{suffix}", matmul)
    vectors = torch.ones(8, device="cuda"), torch.ones(8, device="cuda")
    axpy = tirx.torch_op(f"gpu_test::axpy_{suffix}", make_axpy(), 1.0, *vectors)

    @torch.compile(fullgraph=True, mode=mode)
    def layer(a, b):
        c = multiply(a, b).float().flatten()
        y = c + 1
        axpy(2.0, c, y)
        return y

    for _ in range(4):
        a, b = integers(256, 128), integers(128, 192)
        assert torch.equal(layer(a, b), 3 * product(a, b).float().flatten() + 1)


def test_the_tuner(matmul):
    schedules = ["tile=64x64x64,warp-specialize=0,copy=sync", "stages=3", "stages=999", ""]
    tuned = tirx.autotune(matmul, [{"schedule": s} for s in schedules], reference=product)
    a, b = integers(2048, 256), integers(256, 2048)
    assert torch.equal(tuned(a, b), product(a, b))
    slow, staged, impossible, default = tuned.trials(a, b)
    assert impossible.problem
    assert staged.is_chosen or default.is_chosen
    assert 1 < default.microseconds < slow.microseconds


def test_cpu_arrays_on_either_device():
    x = np.arange(1000, dtype=np.float32)
    for device in (None, "cuda"):
        y = x.copy()
        make_axpy(device=device)(2.0, x, y)
        np.testing.assert_array_equal(y, 3 * x)


def test_cupy():
    cupy = pytest.importorskip("cupy")
    host = np.random.default_rng(0).integers(-1, 2, (200, 128)).astype(np.float16)
    split = tirx.compile(matmul_source(), schedule="split-k=2")
    with cupy.cuda.Stream(non_blocking=True):
        a = cupy.asarray(host)
        c = split(a[8:], a.T)
        assert isinstance(c, cupy.ndarray)
        np.testing.assert_array_equal(c.get(), host[8:] @ host.T)
    y = torch.ones(100, device="cuda")
    make_axpy()(2.0, cupy.ones(100, cupy.float32), y)
    assert (y == 3).all()


def test_jax():
    jax = pytest.importorskip("jax")
    a = jax.numpy.asarray(np.random.default_rng(0).integers(-1, 2, (256, 256)), "bfloat16")

    def layer(x, scale):
        y = jax.nn.relu(x @ x).astype("float32") * scale
        return {"y": y, "top": y.max()}

    compiled = tirx.from_jax(layer, a, 1.0)
    for scale in (2.0, 0.5):
        got, expected = compiled(a, scale), layer(a, scale)
        assert got["y"].device == a.device
        for name in expected:
            np.testing.assert_array_equal(got[name], expected[name])
    with pytest.raises(tirx.ArgumentError, match=r"'y'.*read-only"):
        make_axpy()(1.0, jax.numpy.ones(8), jax.numpy.ones(8))


def test_each_rank_of_a_job(tmp_path):
    """The ranks share a cold cache, and a GPU if there is only one."""
    code = f"""
        import os, torch, torch.distributed as distributed
        from samples import make_axpy
        os.environ["TIRX_CACHE_DIR"] = "{tmp_path}/cache"
        distributed.init_process_group("gloo", "file://{tmp_path}/store", rank=RANK, world_size=2)
        torch.cuda.set_device(RANK % torch.cuda.device_count())
        y = torch.zeros(1000, device="cuda")
        make_axpy()(RANK + 1.0, torch.ones_like(y), y)
        distributed.all_reduce(y)
        assert (y == 3).all()
        distributed.destroy_process_group()
    """
    with ThreadPoolExecutor(2) as pool:
        ranks = [code.replace("RANK", rank) for rank in "01"]
        list(pool.map(lambda rank: run_python(rank, "env", "GLOO_SOCKET_IFNAME=lo"), ranks))


def test_the_c_example_runs_a_cubin(tmp_path):
    example, library = ROOT / "examples/runtime", BUILD / "lib"
    compiler = [BUILD / "bin/tirx-opt", example / "matmul.mlir", f"--arch={gpu_arch()}"]
    link = [f"-L{library}", f"-Wl,-rpath,{library}", "-ltirx_runtime"]
    for command in [
        [*compiler, "--emit=header", "-o", "matmul.h"],
        [*compiler, "--emit=cubin", "-o", "matmul.cubin"],
        ["cc", example / "multiply.c", "-I.", f"-I{ROOT}/include", *link, "-o", "multiply"],
    ]:
        subprocess.run(command, cwd=tmp_path, check=True)
    printed = subprocess.check_output(["./multiply", "matmul.cubin"], cwd=tmp_path, text=True)
    assert f"on {torch.cuda.get_device_name(0)}: 25600 of 25600 elements are right" in printed


@pytest.mark.parametrize(
    "block",
    [
        pytest.param(block, id=f"{page.name}:{block.line}")
        for page in manual.PAGES
        for block in manual.blocks_of(page)
        if block.needs_gpu
    ],
)
def test_the_manual(block, tmp_path):
    manual.run([block], tmp_path)
