"""--emit=report and --emit=sass. The expected counts are worked out from each program's shapes."""

import json
import math
import re
import sys

import pytest
from harness import ROOT

sys.path.append(str(ROOT / "tools/bench"))

from access_programs import CTAS, PAIRS, ROW_EACH, ROW_MAJOR, THREADS, staged, strided

MATMUL = ROOT / "examples/gemm/matmul.mlir"
WARPS = CTAS * THREADS // 32

# Each program counts to its number. SPIN waits for a flag that nothing sets.
COUNTING = """
func.func @count(%x: memref<?xi32>, %programs: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  tile.launch "count" grid %programs warps 1 {
    %program = tile.program_id
    tile.per_thread {
      %thread = tile.thread_id
      %trips = arith.addi %program, %thread : index
      scf.for %i = %c0 to %trips step %c1 {
        memref.store %zero, %x[%i] : memref<?xi32>
      }
      WAIT
      memref.store %zero, %x[%thread] : memref<?xi32>
    }
  }
  return
}"""
SPIN = """scf.while : () -> () {
        %flag = tile.inline_ptx "ld.acquire.gpu.global.u32 $0, [$1];" (%x) : memref<?xi32> -> i32
        %never = arith.constant 1000 : i32
        %waits = arith.cmpi ne, %flag, %never : i32
        scf.condition(%waits)
      } do {
        scf.yield
      }"""


def emit(tirx, source, stage, *flags):
    return tirx.call(
        "tirx-opt", tirx.file(source), f"--arch={tirx.arch}", f"--emit={stage}", *flags
    )


def report(tirx, source, *flags):
    done = emit(tirx, source, "report-json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def accesses(kernel):
    return {(access["space"], access["kind"]): access for access in kernel["costs"]["accesses"]}


def line_of(source, text):
    return source[: source.index(text)].count("\n") + 1


@pytest.mark.parametrize(("apart", "shared_apart"), [(1, 1), (3, 12), (32, 33)])
def test_strides_cost_sectors_and_wavefronts(tirx, apart, shared_apart):
    source = strided(apart, shared_apart).source
    found = accesses(report(tirx, source)["kernels"][0])
    for kind in ["load", "store"]:
        assert found["global", kind]["sectors"] == WARPS * min(4 * apart, 32)
        assert found["global", kind]["ideal"] == WARPS * 4
        assert found["shared", kind]["wavefronts"] == WARPS * math.gcd(shared_apart, 32)
        assert found["shared", kind]["ideal"] == found["shared", kind]["requests"] == WARPS
    assert found["shared", "load"]["line"] == line_of(source, "memref.load %buffer")
    assert found["global", "store"]["line"] == line_of(source, "memref.store %value, %y")


# Rows are 256 bytes apart. Eight lanes with 16 bytes share a wavefront, or four rows of pairs.
@pytest.mark.parametrize(
    ("registers", "shared", "ways"),
    [
        (ROW_EACH, ROW_MAJOR, 8),
        (ROW_EACH, ROW_MAJOR + " swizzle (3, 2, 4)", 1),
        (PAIRS, ROW_MAJOR, 4),
    ],
)
def test_wide_accesses_conflict_within_their_group(tirx, registers, shared, ways):
    load = accesses(report(tirx, staged("", registers, shared).source)["kernels"][0])[
        "shared", "load"
    ]
    assert load["ideal"] == CTAS * 64 * 64 * 4 // 128
    assert load["wavefronts"] == ways * load["ideal"]


def test_the_text_points_at_the_bad_line(tirx):
    source = strided(1, 32).source
    text = emit(tirx, source, "report").stdout
    line = line_of(source, "memref.load %buffer")
    assert re.search(rf"BANK CONFLICTS, 32.00x +\w+.mlir:{line}  %value = memref.load", text)
    assert "UNCOALESCED" not in text


def test_a_matmul(tirx):
    m, n, k = 2048, 1024, 4096
    schedule = "--schedule=tile=128x128x64,consumers=1,stages=3,cluster=1x1,cta-group=1"
    sizes = f"--assume=arg0={m}x{k},arg1={k}x{n},sms=32,gb-per-s=100"
    found = report(tirx, MATMUL, schedule, sizes)
    kernel, fallback = found["kernels"]
    costs, tiles = kernel["costs"], m // 128 * n // 128
    assert found["version"] == 1
    assert (fallback["ctas"], fallback["costs"]) == (0, None)
    assert kernel["ctas"] == 32 * kernel["resident_ctas"]
    assert kernel["schedule"]["stages"] == {"value": "3", "asked": True}
    assert kernel["schedule"]["scheduler"] == {"value": "persistent", "asked": False}
    assert sum("'arg0+arg1' passes" in reason["text"] for reason in kernel["reasons"]) == 1
    assert costs["tensor_operations"] == 2 * m * n * k
    assert costs["memory_bytes"] == 2 * (m * k + k * n + m * n)
    assert costs["l2_bytes"] == 2 * (tiles * 2 * 128 * k + m * n)
    assert costs["roofline_microseconds"] == pytest.approx(costs["memory_bytes"] / 1e5, abs=1e-3)
    assert costs["limit"] == costs["loop_limit"] == costs["roofline_limit"] == "memory"
    assert found["microseconds"] > costs["roofline_microseconds"]
    ring = next(each for each in kernel["handoffs"] if each["barrier"] == "arg0+arg1.full")
    assert ring["producer"] == "load (tma)"
    assert ring["consumer"] == {"sm_90a": "compute", "sm_100a": "mma"}[tirx.arch]
    assert ring["rounds"] == tiles / kernel["ctas"] * k / 64
    buffers = {buffer["name"]: buffer for buffer in kernel["shared_memory"]}
    assert (buffers["arg0"]["size"], buffers["arg0"]["slots"]) == (3 * 128 * 64 * 2, 3)
    assert bool(kernel["tensor_memory"]) == (tirx.arch == "sm_100a")
    assert all(0 < role["registers"] <= role["register_budget"] for role in kernel["roles"])


def test_one_slot_is_slow_and_unaligned_rows_take_the_other_kernel(tirx):
    starved = report(tirx, MATMUL, "--schedule=stages=1")
    assert all(argument["guessed"] for argument in starved["arguments"])
    assert starved["kernels"][0]["costs"]["limit"] == "too few slots for arg0+arg1.full"
    odd = report(tirx, MATMUL, "--assume=arg0=256x255,arg1=255x256")["kernels"][0]
    assert odd["name"].endswith("_unaligned")
    assert ("global", "load") in accesses(odd)


def test_lanes_that_part_meet_again(tirx):
    source = COUNTING.replace("WAIT", "")
    kernel = report(tirx, source, "--assume=arg0=1000,arg1=10")["kernels"][0]
    requests = {access["line"]: access["requests"] for access in kernel["costs"]["accesses"]}
    assert requests == {
        line_of(source, "%x[%i]"): sum(program + 31 for program in range(10)),
        line_of(source, "%x[%thread]"): 10,
    }
    assert not kernel["costs"]["branches_on_data"]


def test_a_large_grid_is_sampled_evenly(tirx):
    programs, source = 20000, COUNTING.replace("WAIT", "")
    costs = report(tirx, source, f"--assume=arg0=99999,arg1={programs}")["kernels"][0]["costs"]
    assert costs["sampled_ctas"] < programs / 10
    requests = sum(access["requests"] for access in costs["accesses"])
    assert requests == pytest.approx(programs**2 / 2, rel=0.1)


def test_a_wait_on_data_ends_and_is_marked(tirx):
    kernel = report(tirx, COUNTING.replace("WAIT", SPIN), "--assume=arg1=2")["kernels"][0]
    assert kernel["costs"]["branches_on_data"]


@pytest.mark.parametrize(
    ("assumed", "message"),
    [
        ("arg0=4x4", "'arg0' needs a shape like ?"),
        ("arg1=-1", "'arg1' needs a number from 0 up"),
        ("arg2=1", "cannot use 'arg2'"),
        ("sms=0", "'sms' needs a number from 1 to 1024"),
        ("arg0=9000000000000000000", "'arg0' would take 2^44 bytes or more"),
    ],
)
def test_bad_assumptions_are_refused(tirx, assumed, message):
    done = emit(tirx, COUNTING.replace("WAIT", ""), "report", f"--assume={assumed}")
    assert done.returncode == 1
    assert f"error: --assume: {message}" in done.stderr


def test_an_assumed_scalar_must_fit_its_type(tirx):
    source = "func.func @count(%narrow: i8, %flag: i1) { return }"
    assert report(tirx, source, "--assume=arg0=255,arg1=1")["arguments"][0]["value"] == "255"
    for assumed, message in [("arg0=256", "256 is not a value of i8"), ("arg1=2", "of i1")]:
        assert message in emit(tirx, source, "report", f"--assume={assumed}").stderr


def test_launches_of_one_kernel_have_their_own_rounds(tirx):
    call = "linalg.matmul ins(%a{0}, %b{0} : !a, !b) outs(%c{0} : !c) -> !c"
    source = f"""
    !a = tensor<128x?xf16>
    !b = tensor<?x128xf16>
    !c = tensor<128x128xf32>
    func.func @two(%a0: !a, %b0: !b, %c0: !c, %a1: !a, %b1: !b, %c1: !c) -> (!c, !c) {{
      %d0 = {call.format(0)}
      %d1 = {call.format(1)}
      return %d0, %d1 : !c, !c
    }}"""
    flags = ["--assume=arg0=128x128,arg1=128x128,arg3=128x512,arg4=512x128"]
    first, second = report(tirx, source, *flags, "--schedule=tile=128x128x64")["kernels"][:2]
    assert first["name"] == second["name"]
    for kernel, depth in ((first, 128), (second, 512)):
        loads = [ring for ring in kernel["handoffs"] if "tma" in ring["producer"]]
        assert {ring["rounds"] for ring in loads} == {depth // 64}


def test_assumptions_need_a_report(tirx):
    assert "--assume changes only reports" in emit(tirx, MATMUL, "ptx", "--assume=sms=1").stderr


def test_lines_of_another_file_are_quoted_and_odd_names_stay_json(tirx, tmp_path):
    script = tmp_path / "kérnel\\.py"
    script.write_text("first\n    out[i] = 0\x1b\n")
    place = str(script).replace("\\", "\\\\")
    source = COUNTING.replace("WAIT", "").replace(
        "%x[%thread] : memref<?xi32>", f'%x[%thread] : memref<?xi32> loc("{place}":2:5)'
    )
    sass = emit(tirx, source, "sass").stdout
    assert re.search(r"// kérnel\\.py:2  out\[i\] = 0 \n(?:[^/].*\n)*.*STG", sass)
    costs = report(tirx, source, "--assume=arg1=1")["kernels"][0]["costs"]
    assert str(script) in [access["file"] for access in costs["accesses"]]


def test_sass_is_grouped_by_role(tirx):
    kernel = emit(tirx, MATMUL, "sass").stdout.split(".text.matmul_0:")[1].split(".section")[0]
    pieces = re.split(r"//===== role (\w+) =====", kernel)

    def roles_with(opcode):
        return {
            role for role, code in zip(pieces[1::2], pieces[2::2], strict=True) if opcode in code
        }

    assert roles_with("UTMALDG") == {"load"}
    assert roles_with("STS") >= roles_with("UTMASTG") == {"compute"}
    assert roles_with("SYNCS.EXCH") == {"all"}
    assert roles_with("MMA") == {"compute" if tirx.arch == "sm_90a" else "mma"}
    assert re.search(r"// matmul.mlir:\d+  .*linalg.matmul", kernel)
