"""Keeps the programs that XLA compiles in the user's cache folder, for later commands.

TensorFlow would run a damaged entry, or one made for another CPU, and it never removes any. So it
gets a folder of its own for each process, with links to the entries that pass their checksums.
What it adds there joins the shared entries when the command ends.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import platform
import resource
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from pgn_keras.process import devices

MOST_BYTES = 200_000_000

_FLAG = "--tf_xla_persistent_cache_directory"
_FREE_BYTES_NEEDED = 5 * MOST_BYTES  # TensorFlow fails a compilation that it cannot store.
_NAMES_APART = 2**18
_CPU_FIELDS = (
    "vendor_id",
    "cpu family",
    "model",
    "flags",
    "Features",
    "CPU implementer",
    "CPU part",
)


@contextlib.contextmanager
def in_use() -> Iterator[None]:
    """Enter it before TensorFlow is imported. It is off with a GPU, where it is untested."""
    flags, own = os.getenv("TF_XLA_FLAGS", ""), None
    if _FLAG not in flags and "tensorflow" not in sys.modules and not devices.has_nvidia_gpu():
        with contextlib.suppress(OSError, importlib.metadata.PackageNotFoundError):
            own = check_out(platformdirs.user_cache_path("pgn-keras") / "xla")
    if own is None:
        yield
        return
    os.environ["TF_XLA_FLAGS"] = f"{_FLAG}='{own}' {flags}"
    try:
        yield
    finally:
        os.environ["TF_XLA_FLAGS"] = flags
        with contextlib.suppress(OSError):
            check_in(own)


def align_names() -> None:
    """Call it before tracing a program, so that a new run and a resumed one find the same entry.

    An entry's key holds the names of its functions, which end in a count of all the tensors and
    functions made so far. TensorFlow has no public way to set that count, but it can run forward.
    """
    if _FLAG in os.getenv("TF_XLA_FLAGS", ""):
        from tensorflow.python.framework.ops import uid

        while uid() % _NAMES_APART:
            pass


def check_out(shared: Path) -> Path | None:
    """A new folder, with this machine's whole entries under the names that TensorFlow gave them."""
    shared.mkdir(0o700, parents=True, exist_ok=True)
    status = shared.stat()
    is_private = status.st_uid == os.getuid() and not status.st_mode & 0o022  # Entries are code.
    has_room = shutil.disk_usage(shared).free > _FREE_BYTES_NEEDED
    has_room &= resource.getrlimit(resource.RLIMIT_FSIZE)[0] == resource.RLIM_INFINITY
    if not is_private or not has_room or "'" in str(shared):
        return None
    entries = shared.glob(f"{_machine()}-*-*")
    own = Path(tempfile.mkdtemp(prefix=f"in-use-{os.getpid()}-", dir=shared))
    for entry in entries:
        with contextlib.suppress(OSError):  # Another process may have removed it.
            name = entry.name.split("-", 2)[2]
            if entry.name == _entry_name(name, entry):
                (own / name).hardlink_to(entry)
            else:
                entry.unlink()
    return own


def check_in(own: Path) -> None:
    """Shares the new entries, and removes the oldest ones that are over the limit."""
    shared = own.parent
    for path in own.glob("*.pb"):
        if path.stat().st_nlink == 1:
            path.replace(shared / _entry_name(path.name, path))
    shutil.rmtree(own)
    total = 0
    for status, path in sorted(
        ((p.stat(), p) for p in shared.iterdir()), key=lambda x: -x[0].st_mtime
    ):
        if not path.is_dir():
            if (total := total + status.st_size) > MOST_BYTES:
                path.unlink()
        elif _is_abandoned(path):
            shutil.rmtree(path)


def _is_abandoned(folder: Path) -> bool:
    """By a killed process. If a live one loses its folder, it only has to compile again."""
    owner = folder.name.removeprefix("in-use-").partition("-")[0]
    return owner.isdecimal() and not Path("/proc", owner).exists()


def _entry_name(name: str, contents: Path) -> str:
    return f"{_machine()}-{zlib.crc32(contents.read_bytes()):08x}-{name}"


@functools.cache
def _machine() -> str:
    """A digest of all that compiled code depends on, besides the program."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = sorted({line for line in lines if line.partition(":")[0].strip() in _CPU_FIELDS})
    cores, version = len(os.sched_getaffinity(0)), importlib.metadata.version("tensorflow")
    facts = (platform.machine(), cpu, cores, version, os.getenv("XLA_FLAGS"))
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]
