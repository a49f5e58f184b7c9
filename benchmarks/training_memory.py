"""Peak memory of the default fine-tune, on some images and on ten times as many.

    python benchmarks/training_memory.py FOLDER [--image-size 224] [--most 25000]

FOLDER holds class folders. Each run takes an even sample of them, for one epoch.
"""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import CLI, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--most", type=int, default=25_000)
    arguments = parser.parse_args()
    files = sorted(arguments.folder.resolve().glob("*/*"))

    for count in (arguments.most // 10, arguments.most):
        sample = files[:: max(1, len(files) // count)]
        with TemporaryDirectory() as scratch:
            with (table := Path(scratch, "sample.csv")).open("w", newline="") as file:
                rows = ((image, image.parent.name) for image in sample)
                csv.writer(file).writerows([("file", "label"), *rows])
            options = [
                "--image-size",
                arguments.image_size,
                "--epochs",
                1,
                "--out",
                f"{scratch}/run",
            ]
            command = [*CLI, "train", table, *options]
            peak = measure(command, prints_json=False)["peak_gb"]
        print(f"{len(sample):,} images: {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
