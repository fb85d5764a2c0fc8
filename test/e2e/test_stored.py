"""Files that a release wrote must open in every later one.

Each folder of test/stored holds what that release's tirx-opt wrote, as PROGRAM.ARCH[.STAGE].KIND.
Never edit them or write them again. A new version of a format gets new files, in the folder of the
release that brings it.
"""

import re

import numpy as np
from harness import ROOT

FILES = sorted(ROOT.glob("test/stored/*/*"))
ROWS = np.arange(130 * 64).reshape(130, 64) % 7
COLUMNS = np.arange(64 * 16).reshape(64, 16) % 5
SHORT, LONG = np.arange(8), np.arange(2050)
# The inputs and the result of each program.
CALLS = {
    "matmul": ([ROWS, COLUMNS], ROWS @ COLUMNS),  # tensor maps and variants
    "arange": ([np.array(7.0)], np.arange(10)),  # a size of ceil(7 / 0.75), from the plan's floats
    "inline": ([SHORT], SHORT + 3 * SHORT[::-1]),  # constants in tirx_data
    "attached": ([LONG], LONG + 3 * LONG[::-1]),  # constants after the code
    "chain": ([LONG], LONG**2 - LONG),  # workspace, and a kernel that waits
}


def stored(arch, *kinds):
    found = [path for path in FILES if path.suffix in kinds and f".{arch}." in path.name]
    assert found
    return found


def check_result(tirx, path, folder, *flags):
    inputs, expected = CALLS[path.name.split(".")[0]]
    for position, array in enumerate(inputs):
        np.save(folder / f"{position}.npy", array)
        flags += (f"--input={folder}/{position}.npy",)
    done = tirx.call("tirx-run", path, *flags, f"--output={folder}/result.npy")
    assert done.returncode == 0, f"{path}: {done.stderr}"
    np.testing.assert_array_equal(np.load(folder / "result.npy"), expected, str(path))


def versions_up_to(name, header):
    return set(range(1, int(re.search(rf"{name} = (\d+)", (ROOT / header).read_text())[1]) + 1))


def test_stored_ptx_and_ir_run(tirx, tmp_path):
    for path in stored(tirx.arch, ".ptx", ".mlir", ".mlirbc"):
        check_result(tirx, path, tmp_path, f"--device={tirx.device}")


def test_stored_cubins_open(tirx, tmp_path):
    for path in stored(tirx.arch, ".cubin"):
        if tirx.device == "cuda":
            check_result(tirx, path, tmp_path, "--device=cuda")
        else:  # The simulator refuses a cubin only after its plan and constants have been read.
            assert "runs PTX, not cubins" in tirx.call("tirx-run", path, "--device=sim").stderr


def test_every_accepted_version_has_a_stored_file(tirx):
    for kind in (".ptx", ".cubin"):
        images = [path for path in FILES if path.suffix == kind]
        plans = [tirx.call("tirx-run", path, "--print-plan").stdout for path in images]
        versions = {int(plan.split()[1]) for plan in plans}
        assert versions == versions_up_to("TIRX_PLAN_VERSION", "lib/runtime/plan.h")
        footers = [path.read_bytes()[-16:] for path in images]
        versions = {int.from_bytes(end[:8], "little") for end in footers if end[8:] == b"tirxdata"}
        assert versions == versions_up_to("TIRX_ATTACHMENT_VERSION", "lib/runtime/attachment.h")
    texts = "".join(path.read_text() for path in FILES if path.suffix == ".mlir")
    versions = set(map(int, re.findall(r"tile\.version = (\d+)", texts)))
    assert versions == versions_up_to("TIRX_IR_VERSION", "lib/ir/pass.h")


def test_bytecode_of_a_later_version_is_refused_without_any_tile_op(tirx, tmp_path):
    # tirx writes no such file, so the attribute gets its name afterwards.
    source = tirx.file("module attributes {tale.version = 2} { func.func @f() { return } }")
    later = tmp_path / "later.mlirbc"
    tirx.call("tirx-opt", source, "--emit-bytecode", "-o", later)
    later.write_bytes(later.read_bytes().replace(b"tale.version", b"tile.version"))
    done = tirx.call("tirx-run", later)
    assert done.returncode == 1
    assert "this IR has version 2" in done.stderr
