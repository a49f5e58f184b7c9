"""The time and peak memory of `predict`: on one file, on a tenth of some files, and on them all.

    python benchmarks/prediction_memory.py MODEL FOLDER [--one] [--against CHECKOUT]

It also writes the table and the embeddings. CHECKOUT holds another release, to run beside this one.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import HERE, measure, processor


def cost_of(checkout, model, files):
    with TemporaryDirectory() as scratch:
        for number, file in enumerate(files):
            Path(scratch, f"{number}{file.suffix}").symlink_to(file)
        outputs = ["--csv", f"{scratch}/.table.csv", "--embeddings", f"{scratch}/.features.npy"]
        command = [sys.executable, "-P", "-m", "densenet_keras", "predict", model, scratch]
        return measure(command + outputs, prints_json=False, PYTHONPATH=str(checkout))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--one", action="store_true", help="only the single file")
    parser.add_argument("--against", type=Path, help="MODEL must be one that it can open")
    arguments = parser.parse_args()
    files = sorted(path for path in arguments.folder.resolve().rglob("*") if path.is_file())
    print(processor())
    for sample in [files[:1]] if arguments.one else [files[:1], files[::10], files]:
        for checkout in filter(None, (HERE.parent, arguments.against)):
            cost = cost_of(checkout, arguments.model, sample)
            figures = f"{cost['peak_gb']:.2f} GB, {cost['seconds']:.1f} s"
            print(f"{len(sample):,} files, {checkout.resolve().name}: {figures}")
