"""What unlabelled photos gain, beside no pool and beside a logistic head on DINOv2-small.

    python benchmarks/teaching.py FOLDER... [--labels 20] [--pool 2000] [--seeds 3] [--spoil OTHER]

Each folder holds train/ and test/. A seed chooses which training images keep their labels; others
become the pool. The teacher's features of a file are computed once for all seeds, so this measures
accuracy and not time. With --spoil, the pools are bad ones: half of them photos from the OTHER
folder, nine tenths of them of one class, or twenty photos in all.
"""

import argparse
import json
import os
import random
from collections import Counter
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import densenet_keras as dk
from densenet_keras.images import read_pixels
from densenet_keras.inference.folding import fold
from densenet_keras.spec import ImageSpec
from densenet_keras.training import teaching


class Teacher:
    def __init__(self) -> None:
        network = dk.create_model(
            teaching.TEACHER, weights="imagenet", include_top=False, pooling="avg"
        )
        self._run, self._known = fold(network, size=(224, 224)), {}

    def features(self, files: list) -> np.ndarray:
        files = [Path(file).resolve() for file in files]
        new = [file for file in files if file not in self._known]
        for start in range(0, len(new), 16):
            batch = new[start : start + 16]
            pixels = np.stack([read_pixels(file, ImageSpec(224, 224)) for file in batch])
            self._known.update(zip(batch, np.asarray(self._run(pixels)), strict=True))
        return np.stack([self._known[file] for file in files])

    def run(self, images, *_):
        return self.features([images.source(row) for row in range(len(images))]).__getitem__


def linked(files: list[Path], folder: Path) -> Path:
    for file in files:
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / file.parent.name / file.name).symlink_to(file.resolve())
    return folder


def spoiled(pool: list[Path], other: Path, draw: random.Random) -> dict[str, list[Path]]:
    common = Counter(file.parent for file in pool).most_common(1)[0][0]
    alike, rest = ([f for f in pool if (f.parent == common) == side] for side in (True, False))
    unrelated = sorted(other.glob("train/*/*"))
    return {
        "half unrelated": draw.sample(pool, 200) + draw.sample(unrelated, 200),
        "unbalanced": draw.sample(alike, 180) + draw.sample(rest, 20),
        "tiny": draw.sample(pool, 20),
    }


def one_seed(folder: Path, seed: int, teacher: Teacher, arguments) -> dict[str, float]:
    draw = random.Random(seed)
    classes = [sorted(one.iterdir()) for one in sorted((folder / "train").iterdir())]
    labelled = [file for files in classes for file in draw.sample(files, arguments.labels)]
    # The pool and the test images are drawn alike for every seed.
    pool, test = (sorted(folder.glob(f"{part}/*/*")) for part in ("train", "test"))
    pool, test = (
        random.Random(0).sample(files, min(most, len(files)))
        for files, most in ((pool, arguments.pool), (test, arguments.test))
    )
    head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    head.fit(teacher.features(labelled), [file.parent.name for file in labelled])
    scores = {"dinov2": head.score(teacher.features(test), [file.parent.name for file in test])}
    with TemporaryDirectory() as temporary:
        data = Path(temporary, "data")
        linked(labelled, data / "train"), linked(test, data / "test")
        pool = [file for file in pool if file not in labelled]
        pools = spoiled(pool, arguments.spoil, draw) if arguments.spoil else {"taught": pool}
        for name, files in {"no pool": None, **pools}.items():
            unlabelled = files and linked(files, Path(temporary, name))
            run = dk.fine_tune(None, data, unlabelled=unlabelled, seed=seed)
            scores[name] = run.evaluation.accuracy
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--labels", type=int, default=20, help="for each class")
    parser.add_argument("--pool", type=int, default=2000, help="the most unlabelled photos")
    parser.add_argument("--test", type=int, default=600, help="the most test images")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--spoil", type=Path, metavar="OTHER", help="a folder of unrelated photos")
    arguments = parser.parse_args()

    teacher = Teacher()
    teaching.run_teacher = teacher.run
    for folder in arguments.folders:
        runs = []
        for seed in range(arguments.seeds):
            runs.append(one_seed(folder, seed, teacher, arguments))
            print(folder.name, "seed", seed, json.dumps(runs[-1]), flush=True)
        means = (f"{name} {mean(run[name] for run in runs):.1%}" for name in runs[0])
        print(f"{folder.name}, mean: {', '.join(means)}", flush=True)


if __name__ == "__main__":
    main()
