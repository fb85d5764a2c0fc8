"""Holds --emit=report against a GPU: accesses against Nsight Compute, and times against a clock."""

import argparse
import csv
import importlib
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from access_programs import (
    Case,
    access_cases,
    attention_case,
    layer_case,
    matmul_case,
    transpose_cases,
)
from attention import MODEL_WIDTH, TOKENS
from attention_program import Attention
from contest import at_least_two, open_gpu, require_torch
from fused import FLAT_LAYERS, row_layers
from layers import LAYERS, Layer
from matmul import DEFAULT_SHAPES
from programs import Matmul
from results import read_replay

RESULTS_VERSION = 1
OPERAND_BYTES, HEAD_SIZE = 256 << 20, 128
ROW_LENGTHS = (1024, 4096, 16384, 32768, 131072)
LEAST_MICROSECONDS, TIME_TOLERANCE = 20, 0.25
WAVEFRONTS, IDEAL = "memory_l1_wavefronts_shared", "memory_l1_wavefronts_shared_ideal"
SECTORS = [f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum" for op in ("ld", "st")]
CONFLICTS = [f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{op}.sum" for op in ("ld", "st")]
INSTRUCTIONS = "smsp__inst_executed.sum"
METRICS = [
    WAVEFRONTS,
    IDEAL,
    *SECTORS,
    INSTRUCTIONS,
    "memory_l2_theoretical_sectors_global",
    *CONFLICTS,
    *(f"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{op}.sum" for op in ("ld", "st")),
]

Json = dict[str, Any]


class ToolError(Exception):
    """From tirx-opt or ncu."""


def timed_cases() -> list[Case]:
    """Most of what the other benchmarks run, and a few poor schedules."""
    cases = [matmul_case(Matmul(*shape)) for shape in DEFAULT_SHAPES]
    cases.append(matmul_case(Matmul(2048, 2048, 2048, "f32")))
    for name in (name for name in LAYERS if name != "linear_gelu"):
        cases += map(
            layer_case, row_layers(name, lengths=None if name in FLAT_LAYERS else ROW_LENGTHS)
        )
    cases.append(layer_case(Layer("linear_gelu", (4096, 14336, 4096), "bf16")))
    for causal in (False, True):
        for length in (1024, 4096, 16384):
            heads = TOKENS // length * MODEL_WIDTH // HEAD_SIZE
            cases.append(attention_case(Attention(heads, length, HEAD_SIZE, causal)))
    for schedule in ("stages=1", "stages=2", "tile=64x64x64", "scheduler=grid", "copy=sync"):
        cases.append(matmul_case(Matmul(4096, 4096, 4096), schedule))
    return cases + transpose_cases()


def emit(stage: str, case: Case, build: Path, arch: str, *flags: str) -> bytes:
    command = [str(build / "bin/tirx-opt"), "-", f"--arch={arch}", f"--emit={stage}", *flags]
    command += [f"--schedule={case.schedule}"] if case.schedule else []
    process = subprocess.run(command, input=case.source.encode(), capture_output=True)
    if process.returncode != 0:
        raise ToolError(process.stderr.decode(errors="replace").strip())
    return process.stdout


def report_on(case: Case, build: Path, setup: Json) -> Json:
    assumptions = f"--assume=gb-per-s={setup['gigabytes_per_second']},sms={setup['sms']}"
    report: Json = json.loads(emit("report-json", case, build, setup["arch"], assumptions))
    return report


def bind(case: Case, cubin: bytes, allocate: Callable[[str, list[int]], int]) -> Callable[[], None]:
    """A launch on the default stream. `allocate` gives an address for a type and a shape."""
    from tirx import _runtime

    def dense(shape: list[int]) -> _runtime.View:
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return _runtime.View(allocate(case.element, shape), case.element, tuple(shape), strides)

    executable = _runtime.Executable(_runtime.Image(cubin), _runtime.gpu(0))
    *operands, result = map(dense, case.shapes)
    size = executable.workspace_size(operands)
    workspace = allocate("f32", [size // 4 + 1])
    return lambda: executable.launch(operands, [result], workspace, size, 0)


def launch_once(build: Path, folder: Path) -> None:
    """The process that Nsight Compute watches. No access depends on the data, so there is none."""
    open_gpu(build)
    from tirx import _runtime

    device = _runtime.gpu(0)
    for number, case in enumerate(access_cases()):
        cubin = (folder / f"{number}.cubin").read_bytes()
        launch = bind(case, cubin, lambda _, shape: device.allocate(4 * math.prod(shape) + 256))
        launch()
        device.synchronize(0)


def run_ncu(*arguments: str) -> str:
    process = subprocess.run(["ncu", *arguments], capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise ToolError(f"ncu failed: {process.stdout[-1000:]}{process.stderr[-1000:]}")
    return process.stdout


def read_profile(profile: Path) -> list[Json]:
    table = run_ncu(f"--import={profile}", "--csv", "--page=raw")
    rows = csv.DictReader(line for line in table.splitlines() if line.startswith('"'))
    return [{key: row.get(key) for key in ("Kernel Name", *METRICS)} for row in rows if row["ID"]]


def read_counters(build: Path, cubins: list[Future[bytes]], out: Path | None) -> list[Json]:
    """Gives the counters of each kernel that the access cases launch."""
    with tempfile.TemporaryDirectory() as folder:
        for number, cubin in enumerate(cubins):
            Path(folder, f"{number}.cubin").write_bytes(cubin.result())
        profile = Path(out or folder, "accesses.ncu-rep")
        flags = ["--clock-control=none", "--cache-control=none", f"--metrics={','.join(METRICS)}"]
        launcher = [sys.executable, __file__, f"--build={build}", f"--launch={folder}"]
        run_ncu(*flags, "--force-overwrite", f"--export={profile}", *launcher)
        return read_profile(profile)


def measure_times(cases: list[Case], cubins: list[Future[bytes]], rounds: int) -> Json:
    """As the other benchmarks do. The card's bandwidth is that of a large copy."""
    import torch
    from measure import Launch, time_interleaved
    from problem import TORCH_TYPES

    def median(launch: Launch) -> float:
        return time_interleaved({"": launch}, rounds)[""].median

    def allocate(element: str, shape: list[int]) -> int:
        tensors.append(torch.randn(shape, device="cuda", dtype=TORCH_TYPES[element]))
        return int(tensors[-1].data_ptr())

    times, tensors = {}, list[torch.Tensor]()
    for case, cubin in zip(cases, cubins, strict=True):
        tensors.clear()
        times[case.name] = median(bind(case, cubin.result(), allocate))
    source, copy = torch.randn(2, OPERAND_BYTES, device="cuda")
    rate = round(2 * source.nbytes / median(lambda: copy.copy_(source)) / 1e3)
    sms = torch.cuda.get_device_properties().multi_processor_count
    return {"gigabytes_per_second": rate, "sms": sms, "microseconds": times}


def measure(build: Path, pool: ThreadPoolExecutor, rounds: int, out: Path | None) -> Json:
    setup = open_gpu(build)
    require_torch()
    if not shutil.which("ncu"):
        sys.exit("bench: the benchmark needs Nsight Compute's ncu in PATH")
    cases = timed_cases()
    counted, timed = (
        [pool.submit(emit, "cubin", case, build, setup["arch"]) for case in group]
        for group in (access_cases(), cases)
    )
    with ThreadPoolExecutor(1) as profiler:
        profiling = profiler.submit(read_counters, build, counted, out)
        importlib.import_module("torch")  # Which takes seconds.
    try:
        counters = profiling.result()
    except ToolError as error:
        print(error)
        counters = []
    times = measure_times(cases, timed, rounds)
    return {"version": RESULTS_VERSION, **setup, **times, "counters": counters}


def counts_of(row: Json) -> dict[str, float]:
    return {key: float(row[key].replace(",", "")) for key in METRICS}


def checked(results: Json) -> Json:
    """Raises for a fault in a replay now, and not minutes later, when the reports are there."""
    for key in ("gpu", "arch", "sms", "gigabytes_per_second"):
        if not results[key]:
            raise ValueError(f"its '{key}' is empty")
    for name, time in results["microseconds"].items():
        if not isinstance(time, int | float) or not 0 < time < math.inf:
            raise ValueError(f"the time of '{name}' is {time!r}")
    for row in results["counters"]:
        counts_of(row)
    return results


def compare_counts(reports: list[Json], counters: list[Json]) -> bool:
    kernels = [
        (case.name, kernel["costs"])
        for case, report in zip(access_cases(), reports, strict=True)
        for kernel in report["kernels"]
        if kernel["ctas"]
    ]
    if len(kernels) != len(counters):
        print(f"{len(kernels)} kernels are reported, but {len(counters)} have counters")
        return False
    # Nsight Compute has two counts of conflicts. The excess of each instruction takes no account of
    # lanes that pair up. L1's own count leaves out cp.async, and includes clashes between warps.
    columns = ("conflicts, excess, L1", "sectors loaded", "sectors stored", "instructions")
    print(f"{'reported, counted':<34}" + "".join(f"{column:>24}" for column in columns))
    agreeing = 0
    for (name, costs), row in zip(kernels, counters, strict=True):
        counted = counts_of(row)
        conflicts = sum(
            x["wavefronts"] - x["ideal"] for x in costs["accesses"] if "wavefronts" in x
        )
        sectors = [
            (x["kind"] == "store", x["sectors"]) for x in costs["accesses"] if "sectors" in x
        ]
        groups = [
            [conflicts, counted[WAVEFRONTS] - counted[IDEAL], sum(counted[x] for x in CONFLICTS)],
            [sum(count for stores, count in sectors if not stores), counted[SECTORS[0]]],
            [sum(count for stores, count in sectors if stores), counted[SECTORS[1]]],
        ]
        agrees = all(ours in theirs for ours, *theirs in groups)
        agreeing += agrees
        groups.append([costs["instructions"], counted[INSTRUCTIONS]])
        cells = "".join(f"{', '.join(f'{x:.0f}' for x in group):>24}" for group in groups)
        print(f"{name:<34}{cells}{'' if agrees else '  DIFFERS'}")
    print(f"conflicts and sectors equal a counter on {agreeing} of {len(kernels)} kernels")
    return agreeing == len(kernels)


def compare_times(reports: list[Json], measured: dict[str, float]) -> bool:
    print(f"{'':<44} predicted us  measured us  error  limit")
    errors = []
    for case, report in zip(timed_cases(), reports, strict=True):
        if case.name not in measured:  # In a replay of older measurements.
            print(f"{case.name:<44} {report['microseconds']:12.1f} not measured")
            continue
        error = report["microseconds"] / measured[case.name] - 1
        limits = ", ".join(
            kernel["costs"]["limit"] for kernel in report["kernels"] if kernel["ctas"]
        )
        print(
            f"{case.name:<44} {report['microseconds']:12.1f} {measured[case.name]:12.1f}"
            f" {error:+6.0%}  {limits}"
        )
        if measured[case.name] > LEAST_MICROSECONDS and not case.schedule:
            errors.append(abs(error))
    if not errors:
        print(f"no default schedule over {LEAST_MICROSECONDS} us was measured")
        return False
    within = sum(error <= TIME_TOLERANCE for error in errors)
    print(
        f"{within} of {len(errors)} default schedules over {LEAST_MICROSECONDS} us are within "
        f"{TIME_TOLERANCE:.0%}; mean error {sum(errors) / len(errors):.1%}, worst {max(errors):.1%}"
    )
    return within == len(errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, required=True, help="holds bin/tirx-opt and python/tirx"
    )
    parser.add_argument(
        "--rounds", type=at_least_two, default=11, help="timed launches of each program"
    )
    parser.add_argument("--out", type=Path, help="a folder for measured.json and the profile")
    parser.add_argument("--replay", type=Path, help="a measured.json to use in place of a GPU")
    parser.add_argument("--launch", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    if arguments.launch:
        launch_once(build, arguments.launch)
        return 0
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if arguments.replay:
            results = read_replay(arguments.replay, "--out", RESULTS_VERSION, checked)
        else:
            results = measure(build, pool, arguments.rounds, arguments.out)
        if arguments.out:
            (arguments.out / "measured.json").write_text(json.dumps(results, indent=2) + "\n")
        print(f"{results['gpu']}, {results['sms']} SMs, {results['gigabytes_per_second']} GB/s")
        counted, timed = (
            pool.map(lambda case: report_on(case, build, results), cases)
            for cases in (access_cases(), timed_cases())
        )
        times_agree = compare_times(list(timed), results["microseconds"])
        counts_agree = compare_counts(list(counted), results["counters"])
    return 0 if times_agree and counts_agree else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(f"bench: {error}")
