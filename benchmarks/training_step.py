"""A full training step beside keras.applications and timm: speed, first step and memory.

    python benchmarks/training_step.py [NETWORK:SIDE:BATCH...] [--only NAME...] [--steps 5]

`ours` is the default model, `-memory` has memory_efficient=True and `-keeping` False.

It runs on the GPU if there is one; the memory column is always the host's. timm is left out
unless its environment exists (see peers/README.md).
"""

import argparse
import sys

from processes import HERE, PEER_PYTHON, measure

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    parser.add_argument("--steps", type=int, default=5)
    arguments = parser.parse_args()
    names = [name for name in arguments.only if "timm" not in name or PEER_PYTHON.exists()]

    for case in arguments.cases:
        print(f"{case:<26} ms an image  time / {names[0]}  first step  memory added")
        reference = None
        for name in names:
            python = PEER_PYTHON if "timm" in name else sys.executable
            command = [python, HERE / "step_runner.py", name, *case.split(":"), arguments.steps]
            setting = {"TF_ENABLE_ONEDNN_OPTS": CONTESTANTS[name]} if CONTESTANTS[name] else {}
            result = measure(command, **setting)
            reference = reference or result["ms"]
            print(
                f"  {name:<24} {result['ms']:11.1f} {result['ms'] / reference:12.2f} "
                f"{result['first']:9.1f} s {result['gb']:10.2f} GB",
                flush=True,
            )


if __name__ == "__main__":
    main()
