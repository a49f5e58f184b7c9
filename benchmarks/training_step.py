"""A full training step beside keras.applications and timm: speed, first step and memory.

    python benchmarks/training_step.py [NETWORK:SIDE:BATCH...] [--only NAME...] [--steps 5]
                                       [--in-turns]

`ours` is the default model, `-memory` has memory_efficient=True and `-keeping` False.
`--in-turns` evens out a machine whose speed drifts, but needs memory for all contestants at once.

It runs on the GPU if there is one; the memory column is always the host's. timm is left out
unless its environment exists (see peers/README.md).
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from statistics import median
from tempfile import TemporaryFile

from processes import HERE, PEER_PYTHON

CASES = ["densenet121:224:16", "densenet-bc-100-12:32:64", "densenet169:128:24"]
# Each with its setting of TF_ENABLE_ONEDNN_OPTS; empty leaves the choice to TensorFlow.
CONTESTANTS = {
    "ours": "1",
    "ours-memory": "1",
    "ours-keeping": "1",
    "timm": "",
    "timm-memory": "",
    "keras": "",
    "keras-onednn": "1",
}


def steps_of(name: str, case: str) -> Iterator[dict[str, float]]:
    """A contestant in a process of its own, which takes one step whenever it is asked."""
    python = PEER_PYTHON if "timm" in name else sys.executable
    setting = {"TF_ENABLE_ONEDNN_OPTS": CONTESTANTS[name]} if CONTESTANTS[name] else {}
    with (
        TemporaryFile("w+") as errors,
        subprocess.Popen(
            [python, HERE / "step_runner.py", name, *case.split(":")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            bufsize=0,
            env=os.environ | setting,
        ) as process,
    ):
        while process.stdin.write(b"\n") and (line := process.stdout.readline()):
            yield json.loads(line)
        errors.seek(0)
        raise SystemExit(f"{name} failed:\n{errors.read()[-2000:]}")


def take_turns(names: list[str], case: str, steps: int) -> dict[str, tuple[dict, ...]]:
    contestants = [steps_of(name, case) for name in names]
    rounds = [[next(contestant) for contestant in contestants] for _ in range(1 + steps)]
    return dict(zip(names, zip(*rounds, strict=True), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--in-turns", action="store_true")
    arguments = parser.parse_args()
    names = [name for name in arguments.only if "timm" not in name or PEER_PYTHON.exists()]

    for case in arguments.cases:
        print(f"{case:<26} ms an image  time / {names[0]}  first step  memory added")
        batch, reference = int(case.split(":")[-1]), None
        for group in [names] if arguments.in_turns else [[name] for name in names]:
            for name, (first, *later) in take_turns(group, case, arguments.steps).items():
                milliseconds = 1000 * median(step["seconds"] for step in later) / batch
                reference = reference or milliseconds
                print(
                    f"  {name:<24} {milliseconds:11.1f} {milliseconds / reference:12.2f} "
                    f"{first['seconds']:9.1f} s {later[-1]['gb']:10.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
