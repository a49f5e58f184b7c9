"""Running one contestant in a process of its own."""

import json
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

HERE = Path(__file__).parent
PEER_PYTHON = Path(os.environ.get("PEER_PYTHON", HERE.parent / ".venv-peers/bin/python"))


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
