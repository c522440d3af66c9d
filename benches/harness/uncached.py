"""Takes the page cache out of play, with no privileges: a run's open files are flushed and dropped again and again."""

import os
import stat
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# At the speed of a fast disk, about 20 MB are written or read in this time.
PERIOD_SECONDS = 0.02
PROBE_BYTES = 1 << 30


def drop(file: Path) -> None:
    """Writes a regular file out and removes it from the page cache."""
    if stat.S_ISREG(file.stat().st_mode):
        descriptor = os.open(file, os.O_RDONLY)
        try:
            os.fdatasync(descriptor)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        finally:
            os.close(descriptor)


def descendants(process: Path) -> Iterator[Path]:
    for listing in process.glob("task/*/children"):
        for child in listing.read_text().split():
            yield Path("/proc", child)
            yield from descendants(Path("/proc", child))


@contextmanager
def cold(inputs: Path) -> Iterator[None]:
    """Drops the inputs, and then keeps dropping the unnamed files, scratch and output, of this process's children."""
    done = threading.Event()

    def keep_dropping() -> None:
        while not done.wait(PERIOD_SECONDS):
            # A process or a file may go at any moment.
            with suppress(OSError):
                for process in descendants(Path("/proc/self")):
                    for file in process.glob("fd/*"):
                        if str(file.readlink()).endswith("(deleted)"):
                            drop(file)

    for file in inputs.iterdir():
        drop(file)
    dropper = threading.Thread(target=keep_dropping)
    dropper.start()
    try:
        yield
    finally:
        done.set()
        dropper.join()


def sequential_speeds() -> tuple[float, float]:
    """The bytes a second at which the folder of the scratch files is written and read in order."""
    block = os.urandom(1 << 20)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        start = time.perf_counter()
        for _ in range(PROBE_BYTES // len(block)):
            file.write(block)
        drop(Path(file.name))
        middle = time.perf_counter()
        file.seek(0)
        while file.read(len(block)):
            pass
        return PROBE_BYTES / (middle - start), PROBE_BYTES / (time.perf_counter() - middle)
