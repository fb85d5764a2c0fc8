"""The disk cache: a file for each key, holding a digest of the key and the value, then the value.

A file appears whole, by a rename, and one whose digest is wrong counts as absent. A folder that
cannot be written only makes every lookup miss.
"""

import contextlib
import fcntl
import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

VERSION = 1
MAX_BYTES = 2 << 30
_ABANDONED_AFTER_SECONDS = 3600
_DIGEST_BYTES = hashlib.sha256().digest_size


def folder() -> Path | None:
    if os.environ.get("TIRX_CACHE") == "0":
        return None
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("TIRX_CACHE_DIR") or Path(home, "tirx"), f"v{VERSION}")


def key_of(*parts: bytes | str) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()


def get(key: str, make: Callable[[], bytes]) -> bytes:
    """The value of `key`. Of the processes that miss at once, one makes it and the others wait."""
    root = folder()
    if root is None:
        return make()
    path = root / key
    value = _read(path)
    if value is None:
        with _locked(path.with_suffix(".lock")):
            value = _read(path)
            if value is None:
                value = make()
                _write(path, value)
    return value


def _seal(path: Path, value: bytes) -> bytes:
    digest = hashlib.sha256(path.name.encode())
    digest.update(value)
    return digest.digest()


def _read(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            seal, value = file.read(_DIGEST_BYTES), file.read()
    except OSError:
        return None
    if seal != _seal(path, value):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # for _trim
    return value


def _write(path: Path, value: bytes) -> None:
    writer = key_of(os.uname().nodename, str(os.getpid()), str(threading.get_ident()))
    partial = path.with_suffix(f".{writer[:16]}")
    try:
        partial.write_bytes(_seal(path, value) + value)
        partial.replace(path)
        _trim(path.parent)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Only saves work, so any failure to lock is ignored. The system unlocks after a kill."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = stack.enter_context(path.open("ab"))
            stack.callback(_unlock, path, file.fileno())
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _unlock(path: Path, descriptor: int) -> None:
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may hold the file open
        path.unlink()


def _trim(root: Path) -> None:
    """Drops what was used longest ago, and what killed processes left."""
    files = []
    for entry in os.scandir(root):
        with contextlib.suppress(OSError):
            files.append((entry.stat().st_mtime, entry.stat().st_size, entry.name))
    total, now = 0, time.time()
    for used, size, name in sorted(files, reverse=True):
        total += size
        if now - used > _ABANDONED_AFTER_SECONDS if "." in name else total > MAX_BYTES:
            (root / name).unlink(missing_ok=True)
