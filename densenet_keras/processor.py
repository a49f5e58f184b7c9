"""What this machine's processor can do. Imports no TensorFlow."""

from functools import cache
from pathlib import Path


@cache
def has_bfloat16() -> bool:
    """Whether it multiplies bfloat16 natively. Elsewhere that is emulated, and slower than float32.

    Only Linux says so. TensorFlow also needs oneDNN on, which `kernels.has_bfloat16` checks too.
    """
    info = Path("/proc/cpuinfo")
    return info.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(info.read_text().split())
