"""Peak memory of `predict`, with its table and embeddings, on some files and on ten times as many.

python benchmarks/prediction_memory.py MODEL FOLDER
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import measure

if __name__ == "__main__":
    model, folder = sys.argv[1:]
    files = sorted(path for path in Path(folder).resolve().rglob("*") if path.is_file())
    for sample in (files[::10], files):
        with TemporaryDirectory() as scratch:
            for number, file in enumerate(sample):
                Path(scratch, f"{number}{file.suffix}").symlink_to(file)
            outputs = ["--csv", f"{scratch}/.table.csv", "--embeddings", f"{scratch}/.features.npy"]
            command = [sys.executable, "-m", "densenet_keras", "predict", model, scratch, *outputs]
            cost = measure(command, prints_json=False)
        print(f"{len(sample):,} files: {cost['peak_gb']:.2f} GB, {cost['seconds']:.0f} s")
