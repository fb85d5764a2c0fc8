"""tirx-run on hand-written PTX, in the simulator and on a Hopper GPU if there is one."""

import functools
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("TIRX_BUILD", HERE.parent.parent / "build")).resolve()
KERNELS = HERE / "kernels.ptx"
SCALE = BUILD / "test/runtime/scale.ptx"
CUBIN = BUILD / "test/runtime/scale.cubin"
ITEM_SIZES = {"i1": 1, "i8": 1, "i32": 4, "i64": 8, "ui64": 8, "f16": 2, "bf16": 2, "f32": 4}
ITEM_SIZES |= {"f64": 8, "f8E4M3FN": 1, "f8E5M2": 1}


def launch(*flags):
    command = [BUILD / "bin/tirx-run", *map(str, flags)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def succeeds(*flags):
    process = launch(*flags)
    assert process.returncode == 0, process.stderr
    return process.stdout


def fails(*flags):
    process = launch(*flags)
    assert process.returncode == 1, process.stdout + process.stderr
    return process.stderr


@functools.cache
def has_hopper():
    return "simulator" not in succeeds(SCALE, "--shape=x=1x1")


@pytest.fixture(params=["sim", "cuda"])
def device(request):
    if request.param == "cuda" and not has_hopper():
        pytest.skip("there is no Hopper GPU")
    return f"--device={request.param}"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, array):
    np.save(name, array)
    return name


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def copy_flags(element, shape, *, count=None, shift=0, destination="y"):
    """Copies bytes from the buffer x to the result y."""
    kind = f"{element}:{'x'.join(map(str, shape))}"
    count = int(np.prod(shape)) * ITEM_SIZES[element] if count is None else count
    arguments = ["ptr:x", f"ptr:{destination}", f"i64:{count}", f"i64:{shift}"]
    return [
        *(KERNELS, "--kernel=copy_bytes", "--grid=1", "--block=64"),
        *(f"--buffer=x={kind}", f"--buffer=y={kind}:out"),
        *(f"--arg={argument}" for argument in arguments),
    ]


def through(element, array):
    """What an array becomes as an argument of that type."""
    flags = copy_flags(element, array.shape)
    succeeds(*flags, "--device=sim", "--input", saved("x.npy", array), "--output=y.npy")
    return np.load("y.npy")


# Launch plans


@pytest.mark.parametrize(
    ("shape", "views", "kernel"),
    [
        ((5, 64), [], "scale_by_tma"),
        ((5, 63), [], "scale_strided"),
        ((5, 63), ["x=pitch=64", "y=pitch=100,offset=3"], "scale_by_tma"),
        ((5, 64), ["x=offset=1"], "scale_strided"),
        ((5, 64), ["x=offset=4", "y=transposed"], "scale_by_tma"),
        ((5, 64), ["x=transposed,pitch=8", "y=strides=200x3"], "scale_strided"),
        ((2, 64), ["x=pitch=20000000", "y=pitch=20000001"], "scale_by_tma"),
        ((1, 1), [], "scale_strided"),
        ((3, 0), [], "scale_strided"),
        ((0, 64), [], None),
    ],
)
def test_the_plan_picks_a_variant_for_each_view(device, shape, views, kernel):
    x = normal(*shape)
    flags = [f"--view={view}" for view in views]
    flags += ["--input", saved("x.npy", x), "--input", "-1.5", "--output", "y.npy"]
    report = succeeds(SCALE, device, "--verbose", *flags)
    launched = [line.split()[1] for line in report.splitlines() if line.startswith("launch")]
    assert launched == ([f"{kernel}:"] if kernel else [])
    np.testing.assert_array_equal(np.load("y.npy"), -1.5 * x, strict=True)


def test_ptx_and_cubin_carry_the_plan():
    for image in (SCALE, CUBIN):
        assert succeeds(image, "--print-plan") == (HERE / "scale.plan").read_text()


def test_a_cubin_runs_only_on_a_gpu(device):
    x = normal(4, 8)
    flags = ["--input", saved("x.npy", x), "--input=2", "--expect", saved("y.npy", 2 * x)]
    if device == "--device=sim":
        assert "runs PTX, not cubins" in fails(CUBIN, device, *flags)
    else:
        assert "time: " in succeeds(CUBIN, device, *flags, "--bench")


def test_ptx_saved_on_windows(device):
    Path("edited").write_bytes(b"\xef\xbb\xbf" + SCALE.read_bytes().replace(b"\n", b"\r\n"))
    flags = (device, "--shape=x=2x8")
    assert succeeds("edited", *flags) == succeeds(SCALE, *flags)


def test_workspace_zeroing_and_clusters(device):
    Path("two.plan").write_text("""tirx-plan 1
        target sm_90a
        entry two_steps
        kernel cluster_ranks block [1 1 1] cluster [2 1 1] shared 0
        kernel copy_bytes block [32 1 1] cluster [1 1 1] shared 0
        result %y i32 [6]
        %clusters = resident_clusters cluster_ranks
        %sms = sm_count
        %fits = min %clusters %sms
        check %fits "nothing fits"
        %unused = workspace 1
        %ranks = workspace 24
        zero %ranks 24
        launch cluster_ranks grid [4 1 1] parameters [b64 %ranks b32 7]
        launch copy_bytes grid [1 1 1] parameters [b64 %ranks b64 %y.address b64 24 b64 0]
    """)
    succeeds(KERNELS, device, "--plan=two.plan", "--output=y.npy")
    assert np.load("y.npy").tolist() == [7, 8, 7, 8, 0, 0]


@pytest.mark.parametrize("swizzle", [0, 32, 64, 128])
def test_tensor_maps_from_the_command_line(device, swizzle):
    columns = (swizzle or 16) // 4
    rows = 256 // columns
    x = np.arange(100 * 40, dtype=np.int32).reshape(100, 40)
    succeeds(
        *(KERNELS, device, "--kernel=dump_box", "--grid=1", "--block=256", "--shared=1032"),
        *("--buffer=x=i32:100x40", "--buffer=y=i32:256:out", "--view=x=pitch=48"),
        *(f"--arg=map:x:box={rows}x{columns}:swizzle={swizzle}", "--arg=ptr:y"),
        *("--input", saved("x.npy", x), "--output=y.npy"),
    )
    byte = 4 * np.arange(256)
    swizzled = byte ^ ((byte >> 7) % max(swizzle // 16, 1)) << 4
    np.testing.assert_array_equal(np.load("y.npy")[swizzled // 4], x[:rows, :columns].ravel())


def test_written_arguments_are_outputs(device):
    flags = [flag.replace(":out", ":inout") for flag in map(str, copy_flags("i32", (4,), count=8))]
    flags += [device, "--output=y.npy", "--input", saved("x.npy", [1, 2, 3, 4])]
    succeeds(*flags, "--input", saved("old.npy", [5, 6, 7, 8]))
    assert np.load("y.npy").tolist() == [1, 2, 7, 8]
    succeeds(*flags)
    assert np.load("y.npy").tolist() == [1, 2, -1, -1]


# Guards


@pytest.mark.parametrize(
    ("options", "views", "on_gpu", "simulated"),
    [
        ({"shift": 1}, [], "wrote outside it, at byte 32", "byte 32 of"),
        ({"shift": -1}, [], "wrote outside it, at byte -1", "byte -1 of"),
        ({}, ["--view=y=pitch=5"], "wrote outside it, at byte 16", "byte 16 of"),
        ({}, ["--view=y=pitch=20000000"], "outside it, at byte 16", "outside it, at byte 16"),
        (
            {"count": 1, "shift": 4, "destination": "x"},
            [],
            "wrote to it, though it is an input",
            "byte 4 of buffer 'x'",
        ),
    ],
)
def test_stray_writes_are_caught(device, options, views, on_gpu, simulated):
    error = fails(*copy_flags("f32", (2, 4), **options), device, *views, "--output=y.npy")
    assert (on_gpu if device == "--device=cuda" else simulated) in error
    assert not list(Path().iterdir())


def test_a_gap_in_a_result_is_caught(device):
    error = fails(*copy_flags("f32", (2, 4), count=28), device)
    assert "result 0 ('y'): element [1, 3] was never written" in error


def test_a_nan_like_the_poison_may_be_copied(device):
    x = saved("x.npy", np.full(3, -1, np.int32).view(np.float32))
    assert "matches" in succeeds(*copy_flags("f32", (3,)), device, "--input", x, "--expect", x)


def test_parameters_must_match_the_kernel(device):
    flags = [*copy_flags("f32", (4,)), device]
    assert "takes fewer than the 5 parameters" in fails(*flags, "--arg=i32:0")
    flags.remove("--arg=i64:0")
    assert "takes more than the 3 parameters" in fails(*flags)
    assert "takes 8 bytes as parameter 3, but 4" in fails(*flags, "--arg=i32:0")
    assert "'missing'" in fails(*flags, "--kernel=missing")


# Files


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f4", ">f8", ">f2", "<i2", ">u4", "u1", "?"])
def test_every_form_that_numpy_writes(version, order, dtype):
    x = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, x, version)
    succeeds(*copy_flags("f32", x.shape), "--device=sim", "--input=x.npy", "--output=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), x.astype(np.float32), strict=True)


def test_rounding_to_f16_agrees_with_numpy():
    values = np.arange(0, 0x7C00, 7, dtype=np.uint16).view(np.float16).astype(np.float64)
    ties = values + np.spacing(values.astype(np.float16)).astype(np.float64) / 2
    x = np.concatenate([values, -ties, np.nextafter(ties, np.inf), [65519.9, 65520, 1e300, np.nan]])
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(through("f16", x), x.astype(np.float16), strict=True)


@pytest.mark.parametrize(
    ("element", "pairs"),
    [
        ("bf16", {1 + 2**-8: 1, 1 + 2**-8 + 2**-40: 1 + 2**-7, 1 + 3 * 2**-8: 1 + 2**-6}),
        ("bf16", {2.0**-133: 2.0**-133, 2.0**-134: 0, -3.4e38: -np.inf, np.nan: np.nan}),
        ("f8E4M3FN", {464: 448, 465: np.nan, np.inf: np.nan, 2**-9: 2**-9, -17: -16, 19: 20}),
        ("f8E5M2", {57344: 57344, 61440: np.inf, 2**-16: 2**-16, 4.5: 4, 5.5: 6}),
    ],
)
def test_types_that_numpy_lacks_round_once_and_return_as_f32(element, pairs):
    result = through(element, np.array(list(pairs), np.float64))
    np.testing.assert_array_equal(result, np.array(list(pairs.values()), np.float32), strict=True)


def test_bfloat16_as_ml_dtypes_saves_it():
    assert through("bf16", np.array([0x3F80, 0xC020], np.uint16).view("V2")).tolist() == [1, -2.5]


def test_integers_convert_exactly_or_not_at_all():
    assert through("ui64", np.array([2**63 - 1], np.int64)).tolist() == [2**63 - 1]
    assert through("i8", np.array([-128.0, 255.0])).tolist() == [-128, -1]
    for element, value in [("i8", 256), ("i8", -129), ("ui64", -1), ("i32", 0.5), ("i1", 2)]:
        error = fails(*copy_flags(element, (2,)), "--input", saved("x.npy", [0, value]))
        assert f"element [1] is {value}, which is not a value of {element}" in error


def test_unusable_files_are_explained():
    np.savez("archive.npz", x=normal(2))
    Path("text.npy").write_text("1.0 2.0\n")
    Path("short.npy").write_bytes(Path(saved("whole.npy", normal(2))).read_bytes()[:-1])
    cases = {
        "archive.npz": "zip archive",
        "text.npy": "not a .npy file",
        "short.npy": "truncated",
        "absent.npy": "No such file",
        ".": "Is a directory",
        saved("complex.npy", np.zeros(2, complex)): "dtype '<c16' is not supported",
        saved("objects.npy", np.array([None, 1])): "dtype '|O' is not supported",
        saved("fields.npy", np.zeros(2, "f4,i4")): "structured",
        saved("long.npy", normal(3)): "argument 0 ('x'): expected shape 2, got 3",
        saved("square.npy", normal(2, 2)): "'square.npy' has shape 2x2",
    }
    for path, message in cases.items():
        assert message in fails(*copy_flags("f32", (2,)), "--input", path)
    Path("short.cubin").write_bytes(CUBIN.read_bytes()[:-200])
    assert "truncated or damaged" in fails("short.cubin")
    Path("empty.ptx").touch()
    assert "'empty.ptx' is empty" in fails("empty.ptx")


# Expectations


@pytest.mark.parametrize(("element", "tolerance"), [("bf16", 1.5e-2), ("f16", 3e-3), ("f32", 2e-5)])
def test_the_tolerance_follows_the_element_type(element, tolerance):
    x = np.array([1.0, -2.0, 4.0])
    flags = [*copy_flags(element, (3,)), "--input", saved("x.npy", x), "--expect=y.npy"]
    saved("y.npy", x * (1 + 0.9 * tolerance))
    assert "matches" in succeeds(*flags)
    assert "is above" in fails(*flags, f"--tolerance={tolerance / 2}")
    saved("y.npy", x * (1 + 1.1 * tolerance))
    assert "element [2] is 4, expected 4.0" in fails(*flags)


@pytest.mark.parametrize(
    ("element", "actual", "expected", "message"),
    [
        ("f32", [1, np.nan], [1, 2], "element [1] is nan, expected 2"),
        ("f32", [1, np.inf], [1, -np.inf], "element [1] is inf, expected -inf"),
        ("f32", [0, 1e-30], [0, 0], "is above"),
        ("f32", [1, 2], [[1, 2]], "its shape is 2, expected 1x2"),
        ("f64", [1e300, 1], [2e300, 1], "is above"),
        ("i64", [0, 2**60], [0, 2**60 + 1], "element [1]"),
    ],
)
def test_a_mismatch_fails_and_keeps_the_old_output(element, actual, expected, message):
    Path("out.npy").write_text("old")
    files = ["--input", saved("x.npy", actual), "--expect", saved("y.npy", expected)]
    assert message in fails(*copy_flags(element, (2,)), *files, "--output=out.npy")
    assert Path("out.npy").read_text() == "old"


def test_random_arguments_are_normal_and_follow_the_seed():
    def draw(seed):
        succeeds(*copy_flags("f32", (4096,)), f"--seed={seed}", "--output=y.npy")
        return np.load("y.npy")

    first = draw(1)
    assert abs(first.mean()) < 0.06
    assert abs(first.std() - 1) < 0.05
    np.testing.assert_array_equal(draw(1), first)
    assert not np.intersect1d(draw(2)[:50], first[:50]).size


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--frobnicate"], "unknown flag"),
        (["--seed"], "--seed needs a value"),
        (["--seed=-1"], "--seed takes a whole number"),
        (["--device=tpu"], "--device is cuda or sim"),
        (["--device=sim", "--bench"], "need a GPU"),
        (["--arch=sm_100a"], "is compiled for sm_90a"),
        (["--entry=other"], "is compiled from the function 'scale'"),
        (["--schedule=stages=2"], "--schedule needs MLIR"),
        (["--tolerate=race"], "only for another compiler's code"),
        (["--input=random"], "takes 2 arguments, but got 1 --input"),
        (["--output=a.npy", "--output=b.npy"], "has 1 outputs"),
        (["--output=absent/y.npy", "--shape=x=1x1"], "cannot write 'absent/y.npy'"),
        (["--shape=z=1x1"], "--shape z=1x1 does not start with"),
        (["--shape=x=4"], "does not have the form of ?x?"),
        (["--shape=x=1x1001"], "rows have at most 1000 columns; 'x' is 1x1001"),
        (["--shape=x=9999999999x9999999999"], "does not fit in this machine's memory"),
        (["--view=x=pitch=3"], "a pitch of 3 is less than"),
        (["--view=x=strides=9223372036854775807x1"], "does not fit in memory"),
        (["--view=y=sideways"], "--view takes"),
        (["--kernel=scale_strided"], "needs --kernel, --grid and --block"),
    ],
)
def test_wrong_flags_are_explained(flags, message):
    assert message in fails(SCALE, *flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--block=2048"], "kernel copy_bytes block [2048 1 1]"),
        (["--block=1", "--buffer=x=f32:4", "--buffer=x=i8:4"], "buffer %x i8 [4]"),
    ],
)
def test_a_wrong_launch_from_flags_says_where_its_plan_is(flags, message):
    flags = [KERNELS, "--kernel=copy_bytes", "--grid=1", *flags]
    refusal = fails(*flags)
    assert "--kernel and its flags (--print-plan shows their plan): launch plan, line" in refusal
    line = int(refusal.split("line ")[1].split(":")[0])
    assert succeeds(*flags, "--print-plan").splitlines()[line - 1].startswith(message)


def test_tolerated_findings_of_every_kernel_are_shown():
    Path("two.plan").write_text("""tirx-plan 1
        target sm_90a
        entry two_copies
        kernel copy_bytes block [32 1 1] cluster [1 1 1] shared 0
        result %y i8 [4]
        %unwritten = workspace 4
        %between = workspace 4
        launch copy_bytes grid [1 1 1] parameters [b64 %unwritten b64 %between b64 4 b64 0]
        launch copy_bytes grid [1 1 1] parameters [b64 %between b64 %y.address b64 4 b64 0]
    """)
    process = launch(KERNELS, "--plan=two.plan", "--tolerate=uninitialized")
    assert process.returncode == 0, process.stderr
    assert process.stderr.count("tolerated: uninitialized: ") == 1


def test_outputs_may_have_long_names_and_be_links_to_nothing_yet():
    long_name = "y" * 251 + ".npy"
    Path("link.npy").symlink_to("target.npy")
    for name in (long_name, "link.npy"):
        succeeds(*copy_flags("f32", (4,)), "--output", name)
    assert Path("link.npy").is_symlink()
    np.testing.assert_array_equal(np.load("target.npy"), np.load(long_name))
    assert sorted(os.listdir()) == ["link.npy", "target.npy", long_name]


@pytest.mark.parametrize("flag", ["--print-plan", "--shape=x=1x1"])
def test_an_answer_that_cannot_be_printed_is_a_failure(flag):
    with open("/dev/full", "w") as full:
        command = [BUILD / "bin/tirx-run", SCALE, flag]
        process = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 1
    assert "cannot write the standard output" in process.stderr


def test_a_reader_may_stop_early():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        command = [BUILD / "bin/tirx-run", SCALE, "--print-plan"]
        assert subprocess.run(command, stdout=pipe).returncode == 0


def test_a_failed_run_writes_nothing_through_a_link():
    Path("two.mlir").write_text("""
        func.func @two(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
          %y = arith.negf %x : tensor<4xf32>
          return %x, %y : tensor<4xf32>, tensor<4xf32>
        }""")
    Path("links").mkdir()
    Path("links/first.npy").symlink_to("second.npy")
    Path("links/second.npy").symlink_to("../target.npy")
    flags = ["two.mlir", "--output=links/first.npy"]
    assert "cannot write 'missing/y.npy'" in fails(*flags, "--output=missing/y.npy")
    assert sorted(os.listdir()) == ["links", "two.mlir"]
    succeeds(*flags, "--output=y.npy")
    np.testing.assert_array_equal(np.load("target.npy"), -np.load("y.npy"))


def test_an_output_may_share_a_file_with_what_is_printed():
    with open("log", "ab", buffering=0) as log:
        log.write(b"before")
        command = [BUILD / "bin/tirx-run", SCALE, "--shape=x=1x1", "--output=/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
        log.write(b"after")
    assert re.fullmatch(rb"before.*NUMPY.*after", Path("log").read_bytes(), re.DOTALL)
