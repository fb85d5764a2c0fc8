"""The disk cache."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from built_package import ROOT
from samples import TWO_RESULTS

import tirx
from tirx import _cache, _compiler

COMPILE = f"""
import tirx
tirx.compile({TWO_RESULTS!r}, device="sim")
print("libtirx_compiler" in open("/proc/self/maps").read())
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TIRX_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache/v1"


@pytest.fixture
def misses(monkeypatch):
    """Whether compiling with some options reaches the compiler."""
    calls, original = [], _compiler._compile
    monkeypatch.setattr(_compiler, "_compile", lambda *a: calls.append(a) or original(*a))

    def compile_and_tell(source=TWO_RESULTS, **options):
        calls.clear()
        assert tirx.compile(source, device="sim", **options).name == "both"
        return bool(calls)

    return compile_and_tell


def start(code):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


def test_of_many_processes_only_one_loads_the_compiler(folder):
    answers = [process.communicate()[0] for process in [start(COMPILE) for _ in range(4)]]
    assert sorted(answers) == ["False\n"] * 3 + ["True\n"]
    assert len(list(folder.iterdir())) == 1


def test_the_key_covers_what_affects_the_code(misses, monkeypatch, tmp_path):
    assert misses()
    assert not misses()
    assert not misses(seed=1, sms=2)
    assert misses(TWO_RESULTS.replace("addi", "subi"))
    for options in [{"arch": "sm_90a"}, {"schedule": "scheduler=grid"}, {"name": "other.mlir"}]:
        assert misses(**options)
    for variable in ("TIRX_PTXAS", "TIRX_LIBDEVICE"):
        tool = tmp_path / variable
        tool.touch(0o755)
        monkeypatch.setenv(variable, str(tool))
        assert misses()
        tool.write_text("a newer one")
        assert misses()
    monkeypatch.setattr(_compiler, "_build_id", lambda: "another")
    assert misses()


def test_the_build_id_is_the_linkers():
    notes = subprocess.check_output(["readelf", "--notes", _compiler.LIBRARY], text=True)
    assert f"Build ID: {_compiler._build_id()}\n" in notes


@pytest.mark.parametrize("damage", [b"", b"short", "flip", "cut", "swap"])
def test_a_damaged_entry_is_made_again(folder, damage):
    _cache.get("key", lambda: b"value"), _cache.get("other", lambda: b"wrong")
    whole = (folder / "key").read_bytes()
    kinds = {"flip": whole[:-1] + b"E", "cut": whole[:-1], "swap": (folder / "other").read_bytes()}
    (folder / "key").write_bytes(kinds.get(damage, damage))
    assert _cache.get("key", lambda: b"value") == b"value"
    assert (folder / "key").read_bytes() == whole


@pytest.mark.parametrize("moment", ["make", "pathlib.Path.replace"])
def test_a_kill_leaves_nothing_that_blocks_or_misleads(folder, moment):
    killed = start(f"""
import os, pathlib
from tirx import _cache
make = lambda: b"first"
{moment} = lambda *_: os.kill(os.getpid(), 9)
_cache.get("key", make)""")
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    assert _cache.get("key", lambda: b"second") == b"second"
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    _cache.get("later", lambda: b"")
    assert sorted(path.name for path in folder.iterdir()) == ["key", "later"]


def test_the_entries_used_longest_ago_go(folder, monkeypatch):
    monkeypatch.setattr(_cache, "MAX_BYTES", 2500)
    for age, key in enumerate("ab"):
        _cache.get(key, lambda: bytes(1000))
        os.utime(folder / key, (age, age))
    _cache.get("a", pytest.fail)
    _cache.get("c", lambda: bytes(1000))
    assert sorted(path.name for path in folder.iterdir()) == ["a", "c"]


def test_it_works_without_a_usable_folder(misses, folder, monkeypatch):
    assert misses()
    monkeypatch.setenv("TIRX_CACHE", "0")
    assert misses()
    monkeypatch.delenv("TIRX_CACHE")
    shutil.rmtree(folder)
    folder.touch()
    assert misses()


def test_a_hit_repeats_the_diagnostics():
    texts = []
    for _ in range(2):
        with pytest.warns(tirx.CompileWarning, match="remark") as caught:
            tirx.compile(ROOT / "test/inputs/jax/matmul.mlir", device="sim", remarks=True)
        texts.append(str(caught[0].message))
    assert texts[0] == texts[1]
