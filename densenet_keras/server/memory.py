"""Hands freed memory back to the system."""

import ctypes
import mmap
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from densenet_keras.server.limits import MIB

_CHECK_SECONDS = 0.5
# Trimming makes the next request slower, so it waits until there is this much to gain.
_WORTH_TRIMMING = 64 * MIB


@contextmanager
def trimming_heap(is_idle: Callable[[], bool]) -> Iterator[None]:
    """Trim the heap whenever the process is idle and has grown.

    glibc keeps what each thread has freed: gigabytes after a burst of large requests, and one
    more for each version that is loaded. Other C libraries return it by themselves.
    """
    finished = threading.Event()

    def watch() -> None:
        usual = _resident_bytes()
        while not finished.wait(_CHECK_SECONDS):
            if is_idle() and _resident_bytes() > usual + _WORTH_TRIMMING:
                trim_heap()
                # What survives a trim may yet be freed, so it only slowly counts as usual.
                usual += _WORTH_TRIMMING // 8
            usual = min(usual, _resident_bytes())

    if _has_glibc():
        threading.Thread(target=watch, name="densenet-memory", daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def trim_heap() -> None:
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
