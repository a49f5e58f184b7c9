"""A full training step beside keras.applications and timm: speed, first step and memory.

    python benchmarks/training_step.py [NETWORK:SIDE:BATCH...] [--only NAME...] [--steps 5]
                                       [--precisions float32 bfloat16] [--in-turns]

Each contestant runs in every precision that the processor has, and Keras with oneDNN on and off.
The last lines of a case compare each library's fastest setting: publish only those ratios.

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

from processes import HERE, PEER_PYTHON, processor

from densenet_keras.processor import has_bfloat16

CASES = ["densenet121:224:16", "densenet-bc-100-12:32:64", "densenet169:128:24"]
CONTESTANTS = ["ours", "ours-memory", "ours-keeping", "timm", "timm-memory", "keras", "keras-eigen"]
PRECISIONS = ["float32", "bfloat16"]
NATIVE = PRECISIONS if has_bfloat16() else ["float32"]
# A contestant and its precision.
Entry = tuple[str, str]


def steps_of(name: str, precision: str, case: str) -> Iterator[dict[str, float]]:
    """A contestant in a process of its own, which takes one step whenever it is asked."""
    python = PEER_PYTHON if "timm" in name else sys.executable
    setting = {"TF_ENABLE_ONEDNN_OPTS": "0" if name == "keras-eigen" else "1"}
    with (
        TemporaryFile("w+") as errors,
        subprocess.Popen(
            [python, HERE / "step_runner.py", name, precision, *case.split(":")],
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


def take_turns(entries: list[Entry], case: str, steps: int) -> dict[Entry, tuple[dict, ...]]:
    contestants = [steps_of(*entry, case) for entry in entries]
    rounds = [[next(contestant) for contestant in contestants] for _ in range(1 + steps)]
    return dict(zip(entries, zip(*rounds, strict=True), strict=True))


def compare(entries: list[Entry], case: str, steps: int, in_turns: bool) -> None:
    print(f"{case:<26} ms an image  CPU ms  first step  memory added")
    batch, fastest = int(case.split(":")[-1]), {}
    for group in [entries] if in_turns else [[entry] for entry in entries]:
        for (name, precision), (first, *later) in take_turns(group, case, steps).items():
            wall, cpu = (1000 * median(s[key] for s in later) / batch for key in ("seconds", "cpu"))
            print(
                f"  {f'{name}, {precision}':<24} {wall:11.1f} {cpu:7.1f} "
                f"{first['seconds']:9.1f} s {later[-1]['gb']:10.2f} GB",
                flush=True,
            )
            if not name.startswith("ours-"):  # Of ours, only the default model counts.
                library = name.partition("-")[0]
                fastest[library] = min(wall, fastest.get(library, wall))
    tried_all = {precision for _, precision in entries} >= set(NATIVE)
    if tried_all and (ours := fastest.pop("ours", None)):
        for library, wall in fastest.items():
            print(f"  Each at its fastest, ours is {wall / ours:.2f} times as fast as {library}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=CONTESTANTS)
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=NATIVE)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--in-turns", action="store_true")
    arguments = parser.parse_args()
    entries = [
        (name, precision)
        for name in arguments.only
        for precision in arguments.precisions
        if "timm" not in name or PEER_PYTHON.exists()
        if (name, precision) != ("keras-eigen", "bfloat16")  # Only oneDNN runs it natively.
    ]
    print(processor())
    for case in arguments.cases:
        compare(entries, case, arguments.steps, arguments.in_turns)


if __name__ == "__main__":
    main()
