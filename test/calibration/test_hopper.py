"""The same code and inputs must give the same results on a Hopper GPU and in the simulator.

With TIRX_GPU_RESULTS naming a folder, a machine with the GPU saves its results there, and one
without compares with those.
"""

import functools
import os
import subprocess
from pathlib import Path

import copy_probes
import matrix_probes
import numpy as np
import pytest
import scalar_probes
from contractions import Contraction
from harness import EXAMPLES, JAX
from launches import call, run_program, toolkit_program
from probe import Probe, decode

PROBES = {
    function.__name__: function
    for function in [
        scalar_probes.integers,
        scalar_probes.floats,
        scalar_probes.halves,
        scalar_probes.conversions,
        scalar_probes.approximations,
        scalar_probes.warp_collectives,
        scalar_probes.atomics,
        copy_probes.tensor_loads,
        copy_probes.tensor_loads_off_the_pattern,
        copy_probes.tensor_stores,
        copy_probes.tensor_reductions,
        copy_probes.plain_copies,
        copy_probes.clusters,
        matrix_probes.matrix_moves,
        matrix_probes.warp_products,
    ]
} | {
    f"wgmma_{source}": functools.partial(matrix_probes.warpgroup_products, source)
    for source in ("f16", "bf16", "tf32", "e4m3", "e5m2", "s8")
}

SIZES = {"m": 392, "n": 264, "k": 328}
PROGRAMS = {
    **{path.stem: (path.read_text(), "") for path in sorted([*JAX.glob("*"), *EXAMPLES.glob("*")])},
    "sync": (Contraction("km,kn->mn", "f16", SIZES).on_tensors(), "copy=sync"),
    "unspecialized": (Contraction("km,nk->mn", "bf16", SIZES).on_tensors(), "warp-specialize=0"),
    "multicast": (Contraction("mk,kn->mn", "bf16", SIZES).on_tensors(), "cluster=2x2"),
    "narrow": (Contraction("mk,kn->mn", "f16", SIZES, "f32").on_tensors(), "tile=64x16x32"),
    "int8": (Contraction("mk,nk->mn", "i8", SIZES, "i32").on_tensors(), ""),
}


@functools.cache
def why_no_gpu():
    return Probe().launch().run("--device=cuda").messages.strip()


def gpu_results(name, run):
    folder = os.environ.get("TIRX_GPU_RESULTS")
    saved = Path(folder, f"{name}.npz") if folder else None
    if why_no_gpu():
        if not (saved and saved.exists()):
            pytest.skip(f"needs a Hopper GPU ({why_no_gpu()})")
        return list(np.load(saved).values())
    outcome = run("--device=cuda")
    assert outcome.status == 0, outcome.messages
    if saved:
        np.savez_compressed(saved, *outcome.outputs)
    return outcome.outputs


def simulated_results(run):
    outcome = run("--device=sim")
    assert outcome.status == 0, outcome.messages
    return outcome.outputs


def disagreements(row, gpu, simulated):
    """The threads whose results differ. The ISA leaves a NaN's payload open."""
    agree = gpu == simulated
    if "f" in row.type:
        a, b = decode(gpu, row.type), decode(simulated, row.type)
        same = np.isnan(a) & np.isnan(b) | (a == b) & (np.signbit(a) == np.signbit(b))
        if row.relative or row.absolute:
            same |= np.isclose(a, b, row.relative, row.absolute)
        agree = same.reshape(-1, len(gpu)).all(0)
    return np.flatnonzero(~agree & row.is_defined)


@pytest.mark.parametrize("name", PROBES)
def test_probe_is_sound(name, tmp_path):
    """Needs no GPU: ptxas accepts the probe, and the checker has no finding in it."""
    launch = PROBES[name]().launch()
    (tmp_path / "probe.ptx").write_text(launch.ptx)
    command = [toolkit_program("ptxas"), "-arch=sm_90a", "-O0", "probe.ptx"]
    subprocess.run(command, cwd=tmp_path, check=True)
    simulated_results(launch.run)


@pytest.mark.parametrize("name", PROBES)
def test_probe(name):
    probe = PROBES[name]()
    run = probe.launch().run
    (gpu_rows, *gpu_buffers), (rows, *buffers) = gpu_results(name, run), simulated_results(run)
    problems = {}
    for row, gpu, simulated in zip(probe.rows, gpu_rows, rows, strict=True):
        if len(threads := disagreements(row, gpu, simulated)):
            first = threads[0]
            problems[row.name] = (
                f"{len(threads)} threads; {first} has {gpu[first]:#x}, not {simulated[first]:#x}"
            )
    for buffer, gpu, simulated in zip(probe.written, gpu_buffers, buffers, strict=True):
        if not np.array_equal(gpu, simulated):
            problems[buffer] = f"differs first at {np.argwhere(gpu != simulated)[0]}"
    assert not problems, "\n".join(f"{where}: {what}" for where, what in problems.items())


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, tmp_path):
    source, schedule = PROGRAMS[name]

    @functools.cache
    def ptx():
        (tmp_path / "program.mlir").write_text(source)
        flags = ["--arch=sm_90a", "--emit=ptx", f"--schedule={schedule}"]
        done = call("tirx-opt", tmp_path / "program.mlir", *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def run(device):
        return run_program(ptx(), [], 1, device)

    (gpu,), (simulated,) = gpu_results(name, run), simulated_results(run)
    if gpu.dtype.kind != "f":
        assert np.array_equal(gpu, simulated)
        return
    # A sum that differs in its last place can round to the neighbouring 16-bit value, in the
    # result or on the way to it. That is rare, so the error is well below one such place.
    is_narrow = "f16" in source
    error = np.linalg.norm(gpu.astype("f8") - simulated) / np.linalg.norm(simulated.astype("f8"))
    print(f"{name}: relative error {error:.1e}")
    assert error <= (2.0**-9 if is_narrow else 2.0**-19)
