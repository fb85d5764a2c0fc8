"""Holds --emit=report against a GPU: accesses against Nsight Compute, and times against a clock."""

import argparse
import csv
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p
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
from contest import open_gpu
from fused import ELEMENT_BYTES, FLAT_LAYERS, FLAT_ROW_LENGTH, ROW_LENGTHS
from layers import LAYERS, Layer
from matmul import DEFAULT_SHAPES
from programs import Matmul, compile_cubin, compile_to
from tirx_runtime import Buffer, Device, Executable, TirxError

RESULTS_VERSION = 1
OPERAND_BYTES, HEAD_SIZE = 256 << 20, 128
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


def timed_cases() -> list[Case]:
    """What the other benchmarks run by default, and a few poor schedules."""
    cases = [matmul_case(Matmul(*shape)) for shape in DEFAULT_SHAPES]
    cases.append(matmul_case(Matmul(2048, 2048, 2048, "f32")))
    for name in (name for name in LAYERS if name != "linear_gelu"):
        for element in ("bf16", "f32"):
            for length in (FLAT_ROW_LENGTH,) if name in FLAT_LAYERS else ROW_LENGTHS:
                rows = OPERAND_BYTES // ELEMENT_BYTES[element] // length
                cases.append(layer_case(Layer(name, (rows, length), element)))
    cases.append(layer_case(Layer("linear_gelu", (4096, 14336, 4096), "bf16")))
    for causal in (False, True):
        for length in (1024, 4096, 16384):
            heads = TOKENS // length * MODEL_WIDTH // HEAD_SIZE
            cases.append(attention_case(Attention(heads, length, HEAD_SIZE, causal)))
    for schedule in ("stages=1", "stages=2", "tile=64x64x64", "scheduler=grid", "copy=sync"):
        cases.append(matmul_case(Matmul(4096, 4096, 4096), schedule))
    return cases + transpose_cases()


def report_on(case: Case, build: Path, setup: Json) -> Json:
    flags = [f"--assume=gb-per-s={setup['gigabytes_per_second']},sms={setup['sms']}"]
    text = compile_to("report-json", case.source, build, setup["arch"], case.schedule, flags)
    report: Json = json.loads(text)
    return report


def dense(address: int, element: str, shape: list[int]) -> Buffer:
    return Buffer(address, element, shape, [math.prod(shape[d + 1 :]) for d in range(len(shape))])


def launch_once(build: Path, folder: Path) -> None:
    """The process that Nsight Compute watches. No access depends on the data, so there is none."""
    device = Device(build / "lib/libtirx_runtime.so")

    def allocate(element: str, shape: list[int]) -> Buffer:
        address, size = c_void_p(), c_size_t(4 * math.prod(shape) + 256)
        device.call("tirx_device_allocate", device.handle, size, byref(address))
        return dense(address.value or 0, element, shape)

    for number, case in enumerate(access_cases()):
        executable = Executable(device, (folder / f"{number}.cubin").read_bytes())
        *operands, result = (allocate(case.element, shape) for shape in case.shapes)
        workspace = allocate("ui8", [executable.workspace_size(operands)])
        executable.bind(operands, [result], workspace, 0)()
    device.call("tirx_device_synchronize", device.handle, None)


def run_ncu(*arguments: str) -> str:
    process = subprocess.run(["ncu", *arguments], capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise TirxError(f"ncu failed: {process.stdout[-1000:]}{process.stderr[-1000:]}")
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


def measure_times(
    device: Device, cases: list[Case], cubins: list[Future[bytes]], rounds: int
) -> Json:
    """As the other benchmarks do. The card's bandwidth is that of a large copy."""
    import torch
    from measure import TORCH_TYPES, Launch, time_interleaved

    def median(launch: Launch) -> float:
        return float(time_interleaved({"": launch}, rounds)[""].median)

    times = {}
    for case, cubin in zip(cases, cubins, strict=True):
        executable = Executable(device, cubin.result())
        options = {"device": "cuda", "dtype": TORCH_TYPES[case.element]}
        tensors = [torch.randn(shape, **options) for shape in case.shapes]
        *operands, result = (dense(x.data_ptr(), case.element, list(x.shape)) for x in tensors)
        scratch = torch.empty(executable.workspace_size(operands), device="cuda", dtype=torch.uint8)
        workspace = dense(scratch.data_ptr(), "ui8", [len(scratch)])
        stream = torch.cuda.current_stream().cuda_stream
        times[case.name] = median(executable.bind(operands, [result], workspace, stream))
    source, copy = torch.randn(2, OPERAND_BYTES, device="cuda")
    rate = round(2 * source.nbytes / median(lambda: copy.copy_(source)) / 1e3)
    sms = torch.cuda.get_device_properties().multi_processor_count
    return {"gigabytes_per_second": rate, "sms": sms, "microseconds": times}


def measure(build: Path, pool: ThreadPoolExecutor, rounds: int, out: Path | None) -> Json:
    try:
        arch = Device(build / "lib/libtirx_runtime.so").arch
    except (OSError, TirxError) as error:
        sys.exit(f"bench: the benchmark needs a Hopper or Blackwell GPU: {error}")
    if not shutil.which("ncu"):
        sys.exit("bench: the benchmark needs Nsight Compute's ncu in PATH")
    cases = timed_cases()
    counted, timed = (
        [pool.submit(compile_cubin, case.source, build, arch, case.schedule) for case in group]
        for group in (access_cases(), cases)
    )
    with ThreadPoolExecutor(1) as profiler:
        profiling = profiler.submit(read_counters, build, counted, out)
        device, setup = open_gpu(build)
    try:
        counters = profiling.result()
    except TirxError as error:
        print(error)
        counters = []
    times = measure_times(device, cases, timed, rounds)
    return {"version": RESULTS_VERSION, **setup, **times, "counters": counters}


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
        counted = {key: float(row[key].replace(",", "")) for key in METRICS}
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
    within = sum(error <= TIME_TOLERANCE for error in errors)
    print(
        f"{within} of {len(errors)} default schedules over {LEAST_MICROSECONDS} us are within "
        f"{TIME_TOLERANCE:.0%}; mean error {sum(errors) / len(errors):.1%}, worst {max(errors):.1%}"
    )
    return within == len(errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, required=True, help="holds bin/tirx-opt and lib/libtirx_runtime.so"
    )
    parser.add_argument("--rounds", type=int, default=11, help="timed launches of each program")
    parser.add_argument("--out", type=Path, help="a folder for measured.json and the profile")
    parser.add_argument("--replay", type=Path, help="a measured.json to use in place of a GPU")
    parser.add_argument("--launch", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2")
    if arguments.launch:
        launch_once(build, arguments.launch)
        return 0
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if arguments.replay:
            results = json.loads(arguments.replay.read_text())
        else:
            results = measure(build, pool, arguments.rounds, arguments.out)
        if results.get("version") != RESULTS_VERSION:
            sys.exit(f"bench: {arguments.replay} is not of version {RESULTS_VERSION}")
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
    sys.exit(main())
