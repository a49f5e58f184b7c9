"""Hands freed memory back to the system."""

import ctypes
import platform


def trim_heap() -> None:
    """glibc keeps what each thread has freed: a gigabyte for every version that is loaded."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
