"""Running one contestant in a process of its own, and naming the machine that ran it."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from densenet_keras.prefetching import CORES
from densenet_keras.processor import has_bfloat16

HERE = Path(__file__).parent
PEER_PYTHON = Path(os.environ.get("PEER_PYTHON", HERE.parent / ".venv-peers/bin/python"))
CLI = [sys.executable, "-m", "densenet_keras"]


def processor() -> str:
    """What a published figure must name, such as "AMD EPYC, 2 cores, AVX2, no bfloat16"."""
    info = path.read_text() if (path := Path("/proc/cpuinfo")).exists() else ""
    name = match[1] if (match := re.search(r"model name\s*: (.*)", info)) else platform.machine()
    sets = {"avx2": "AVX2", "avx512f": "AVX-512", "avx512_vnni": "VNNI", "amx_tile": "AMX"}
    present = [title for flag, title in sets.items() if flag in info.split()]
    bfloat16 = "bfloat16" if has_bfloat16() else "no bfloat16"
    return ", ".join([name, f"{CORES} cores", *present, bfloat16])


def measure(command: list[Any], prints_json: bool = True, **environment: str) -> dict[str, Any]:
    """The wall time, the peak memory, and the JSON object on the last line of output."""
    with TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | environment,
        )
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        figures = {
            "seconds": time.perf_counter() - started,
            "peak_gb": usage.ru_maxrss * 1024 / 1e9,
        }
        if status:
            errors.seek(0)
            raise SystemExit(f"{command} failed:\n{errors.read()[-2000:]}")
    return figures | (json.loads(printed.splitlines()[-1]) if prints_json else {})


@contextmanager
def served(export: str | Path) -> Iterator[dict[str, str]]:
    """The URL for REST and for gRPC, of a server that is ready."""
    command = [*CLI, "serve", export, "--rest-port", "0", "--grpc-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            _, rest, grpc = (server.stdout.readline().split()[1] for _ in range(3))
            yield {"REST": rest, "gRPC": grpc}
        finally:
            server.terminate()
