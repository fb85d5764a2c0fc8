"""tirx-run --trace. The same facts must hold of modelled times and of a GPU's."""

import json
import re
import shutil
from collections import Counter
from itertools import pairwise

import pytest
from harness import EXAMPLES, JAX, PROGRAMS, ROOT

MATMUL = ROOT / "examples" / "gemm" / "matmul.mlir"
ATTENTION = ROOT / "examples" / "attention" / "softmax_attention.mlir"
ONE_CTA = "tile=128x128x64,cluster=1x1,scheduler=grid"
SPECIALIZED = f"{ONE_CTA},copy=tma,warp-specialize=1"

# Each kernel has a load and a store for each row.
REPEATED_COPY = """
func.func @copy(%x: memref<?x32xf32>, %y: memref<?x32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %x, %c0 : memref<?x32xf32>
  LAUNCHES
  return
}"""
COPY_LAUNCH = """
  tile.launch "copy" grid %c1 {
    scf.for %i = %c0 to %rows step %c1 {
      %row = tile.load %x[%i, %c0] : memref<?x32xf32> -> tensor<1x32xf32>
      tile.store %row, %y[%i, %c0] : tensor<1x32xf32>, memref<?x32xf32>
    }
  }"""


def run(tirx, folder, source, shapes, *flags):
    flags = [tirx.file(source), f"--arch={tirx.arch}", f"--device={tirx.device}", *flags]
    flags += [f"--shape=arg{position}={shape}" for position, shape in enumerate(shapes)]
    flags += ["--sms=4"] if tirx.device == "sim" else []
    done = tirx.server.run(folder, flags) if tirx.server else tirx.call("tirx-run", *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Trace:
    def __init__(self, tirx, folder, source, shapes, *flags):
        path = folder / "trace.json"
        self.stdout = run(tirx, folder, source, shapes, f"--trace={path}", *flags)
        data = json.loads(path.read_text())
        self.facts, self.all = data["otherData"], data["traceEvents"]
        self.processes = [e["args"]["name"] for e in self.all if e["name"] == "process_name"]
        threads = {e["tid"]: e["args"]["name"] for e in self.all if e["name"] == "thread_name"}
        self.tracks = {}
        for event in self.all:
            if event["ph"] == "X":
                begin = round(1000 * event["ts"])
                event.update(event["args"], begin=begin, end=begin + round(1000 * event["dur"]))
                self.tracks.setdefault((event["pid"], threads[event["tid"]]), []).append(event)

    def of(self, role, name):
        """The events of the role's first warp in the first CTA whose names match."""
        key = next(key for key in self.tracks if key[1].startswith(f"{role}, warp"))
        return [event for event in self.tracks[key] if re.fullmatch(name, event["name"])]


def trace_product(tirx, folder, steps, schedule):
    shapes = [f"128x{64 * steps}", f"{64 * steps}x128"]
    return Trace(tirx, folder, MATMUL, shapes, f"--schedule={schedule}")


def multiplier(tirx):
    return "mma" if tirx.arch == "sm_100a" else "compute"


def test_events_name_their_role_buffer_barrier_and_line(tirx, tmp_path):
    trace = trace_product(tirx, tmp_path, 5, f"{SPECIALIZED},stages=2")
    times = "modelled" if tirx.device == "sim" else "measured"
    assert trace.facts["times"] == times
    assert trace.processes == [f"matmul_0, CTA 0 of 1 ({times})"]
    assert f"with {times} times" in trace.stdout

    loads = trace.of("load", "load .*")
    assert Counter((e["buffer"], e["barrier"], e["bytes"]) for e in loads) == {
        (buffer, "arg0+arg1.full", 128 * 64 * 2): 5 for buffer in ["arg0", "arg1"]
    }
    waits = trace.of(multiplier(tirx), r"wait arg0\+arg1.full")
    assert [wait["slot"] for wait in waits] == [0, 1, 0, 1, 0]
    products = trace.of(multiplier(tirx), "mma 128x128x64")
    line = MATMUL.read_text().split("linalg.matmul")[0].count("\n") + 1
    assert [(e["role"], e["file"], e["line"]) for e in products] == [
        (multiplier(tirx), str(MATMUL), line)
    ] * 5
    assert trace.of("compute", "epilogue")[0]["begin"] >= products[-1]["end"]
    assert sum(e["bytes"] for e in trace.of("compute", "store result")) == 128 * 128 * 2


def test_a_wait_ends_after_its_signal(tirx, tmp_path):
    stages, steps = 2, 7
    trace = trace_product(tirx, tmp_path, steps, f"{SPECIALIZED},stages={stages}")
    loads = trace.of("load", "load arg1")
    fills = trace.of(multiplier(tirx), r"wait arg0\+arg1.full")
    assert len(loads) == steps
    for load, wait in zip(loads, fills, strict=True):
        assert wait["end"] - load["begin"] > 100, "no memory answers within 100 ns"
    releases = trace.of(multiplier(tirx), r"signal arg0\+arg1.empty")
    refills = trace.of("load", r"wait arg0\+arg1.empty")[stages:steps]
    for release, wait in zip(releases[:-stages], refills, strict=True):
        assert wait["slot"] == release["slot"]
        assert wait["end"] > release["begin"]


def test_a_starved_pipeline_waits_longer_than_a_deep_one(tirx, tmp_path):
    def waiting(stages):
        trace = trace_product(tirx, tmp_path, 24, f"{SPECIALIZED},stages={stages}")
        # The first load of a GPU is slow at any depth.
        return sum(e["cycles"] for e in trace.of(multiplier(tirx), r"wait .*\.full")[1:])

    assert waiting(1) > 1.5 * waiting(4)


def test_the_model_keeps_its_units_busy_for_their_rates(tirx, tmp_path):
    if tirx.device != "sim":
        pytest.skip("a GPU does not say when its units are busy")
    trace = trace_product(tirx, tmp_path, 6, f"{SPECIALIZED},stages=3")
    products, copies = trace.tracks[1, "tensor core"], trace.tracks[1, "copy engine"]
    operations_per_cycle = {"sm_90a": 4096, "sm_100a": 8192}[tirx.arch]
    assert sum(e["cycles"] for e in products) == 2 * 128 * 128 * 6 * 64 / operations_per_cycle
    last_load = max(e["end"] for e in copies if e["name"].startswith("load"))
    last_product = max(e["end"] for e in products)
    # Each warpgroup starts its epilogue once its own rows are done.
    starts = [
        next(e["begin"] for e in events if e["name"] == "epilogue")
        for (_, name), events in trace.tracks.items()
        if name.startswith("compute")
    ]
    assert last_load < last_product < max(starts)


KERNELS = {
    "plain copies": (MATMUL, ["130x200", "200x128"], f"{ONE_CTA},copy=sync,warp-specialize=0"),
    "one role": (MATMUL, ["128x320", "320x128"], f"{ONE_CTA},stages=3,warp-specialize=0"),
    "cluster": (MATMUL, ["512x192", "192x256"], "tile=128x128x64,cluster=2x2"),
    "gather": (EXAMPLES / "gathered_rows.mlir", ["128x192", "128", "192x128"], ""),
    "attention": (ATTENTION, ["1x200x128"] * 3, ""),
    "uneven roles": (PROGRAMS / "explicit" / "three_stages.mlir", [], ""),
    "rows": (JAX / "softmax.mlir", [], ""),
}


@pytest.mark.parametrize("name", KERNELS)
def test_tracing_keeps_results_and_explains_every_wait(tirx, tmp_path, name):
    source, shapes, schedule = KERNELS[name]
    flags = [f"--schedule={schedule}"] if schedule else []
    outputs = range(2 if name == "uneven roles" else 1)
    plain, traced = ([tmp_path / f"{kind}{i}.npy" for i in outputs] for kind in ["plain", "traced"])
    run(tirx, tmp_path, source, shapes, *flags, *(f"--output={path}" for path in plain))
    trace = Trace(tirx, tmp_path, source, shapes, *flags, *(f"--output={path}" for path in traced))
    assert [path.read_bytes() for path in plain] == [path.read_bytes() for path in traced]
    assert trace.facts["omissions"] == []
    assert 1 <= len(trace.processes) <= 4
    for events in trace.tracks.values():
        for before, after in pairwise(sorted(events, key=lambda e: (e["begin"], e["end"]))):
            assert 0 <= before["begin"] <= before["end"] <= after["begin"]


def test_a_long_kernel_is_cut_and_says_so(tirx, tmp_path):
    trace = Trace(tirx, tmp_path, REPEATED_COPY.replace("LAUNCHES", COPY_LAUNCH), ["2100x32"] * 2)
    assert len(trace.of("all", ".*")) == 4096
    (omission,) = trace.facts["omissions"]
    assert omission.endswith("warps were cut short after 4096 events each")
    assert omission in trace.stdout
    assert any(event["name"] == "cut here" for event in trace.all)


def test_roles_that_wait_for_a_cut_one_end_with_it(tirx, tmp_path):
    schedule = "tile=128x32x16,cluster=1x1,scheduler=grid,copy=tma,warp-specialize=1,stages=2"
    trace = Trace(tirx, tmp_path, MATMUL, ["128x17600", "17600x32"], f"--schedule={schedule}")
    assert len(trace.of("load", ".*")) == 4096
    assert 1000 < len(trace.of(multiplier(tirx), "mma .*")) <= 1100
    assert ["cut short" in omission for omission in trace.facts["omissions"]] == [True]


def test_kernels_follow_each_other_up_to_a_limit(tirx, tmp_path):
    source = REPEATED_COPY.replace("LAUNCHES", COPY_LAUNCH * 34)
    trace = Trace(tirx, tmp_path, source, ["2x32"] * 2)
    assert len(trace.processes) == 32
    assert trace.facts["omissions"] == ["2 launches were left out after 32 launches"]
    for before, after in pairwise(trace.tracks.values()):
        assert before[-1]["end"] <= after[0]["begin"]


def test_any_file_name_stays_text(tirx, tmp_path):
    source = shutil.copy(JAX / "vector_add.mlir", tmp_path / 'a "b\\ é.mlir')
    assert {e["file"] for e in Trace(tirx, tmp_path, source, []).of("all", ".*")} == {str(source)}


def test_refusals(tirx, tmp_path):
    source, path = JAX / "vector_add.mlir", tmp_path / "trace.json"
    for arguments, message in [
        ([tirx.emit(source, "ptx"), f"--trace={path}"], "--trace needs MLIR"),
        ([tirx.emit(source, "nvvm"), f"--trace={path}"], "--trace needs the stage 'explicit'"),
        ([source, f"--trace={path}", "--bench"], "does not go with --bench"),
        ([source, f"--trace={tmp_path}/no/trace.json", "--device=sim"], "cannot write"),
    ]:
        done = tirx.call("tirx-run", *arguments)
        assert done.returncode == 1
        assert message in done.stderr
    assert not path.exists()
