"""How the time and memory of `train --unlabelled` grow with the pool.

    python benchmarks/large_pool.py CIFAR [--pools 5000 50000]

The pool comes from train/, and 200 labelled images from test/. Both networks see about 32 px, for
one epoch in large batches. That leaves out arithmetic, which is the same for every photo and would
take hours, so that any step that grows faster than the pool stands out.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from fine_tuning import sample
from processes import measure, processor

WITH_SMALL_TEACHER = """
from densenet_keras import cli
from densenet_keras.training import teaching
teaching.TEACHER_SIDE = 28
cli.main()
"""
OPTIONS = ["--image-size", 32, "--epochs", 1, "--batch-size", 256]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pools", type=int, nargs="+", default=[5000, 50_000])
    arguments = parser.parse_args()

    print(processor())
    for count in arguments.pools:
        with TemporaryDirectory() as scratch:
            labelled = sample(arguments.folder, Path(scratch, "labelled"), 200) / "test"
            pool = sample(arguments.folder, Path(scratch, "pool"), count) / "train"
            train = ["train", labelled, "--unlabelled", pool, "--out", Path(scratch, "run")]
            command = [sys.executable, "-c", WITH_SMALL_TEACHER, *train, *OPTIONS]
            run = measure(command, prints_json=False, TF_ENABLE_ONEDNN_OPTS="1")
        print(f"{count:,} photos: {run['seconds']:.0f} s, peak {run['peak_gb']:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
