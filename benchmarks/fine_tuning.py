"""Time to a trained model: `densenet-keras train` beside timm and a head on DINOv2-small.

    python benchmarks/fine_tuning.py FOLDER... [--seeds 3] [--images 500] [--only ours timm]

Each folder holds train/ and test/. Times are of whole processes, start-up and scoring included,
with the weights already downloaded. The contestants take turns, each at its fastest precision.
See peers/README.md for the peers' environment.
"""

import argparse
import json
import random
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from processes import CLI, HERE, PEER_PYTHON, measure, processor


def ours(folder: Path, seed: int, options: tuple[str, ...] = ()) -> dict[str, float]:
    with TemporaryDirectory() as run:
        command = [*CLI, "train", folder, "--out", run, "--seed", seed, *options]
        result = measure(command, prints_json=False)
        accuracy = json.loads(Path(run, "metrics.json").read_text())["accuracy"]
    return {**result, "accuracy": accuracy}


def peer(script: str, folder: Path, seed: int) -> dict[str, float]:
    return measure([PEER_PYTHON, HERE / "peers" / script, folder, seed])


CONTESTANTS = {
    "ours": ours,
    "ours-head": partial(ours, options=("--recipe", "head")),
    "ours-dinov2": partial(ours, options=("--model", "dinov2-small")),
    "timm": partial(peer, "timm_fine_tune.py"),
    "dinov2": partial(peer, "dinov2_head.py"),
}


def sample(folder: Path, target: Path, most: int | None) -> Path:
    """At most this many images of each split, as links."""
    for part in ("train", "test"):
        files = sorted(folder.glob(f"{part}/*/*"))
        for file in random.Random(0).sample(files, min(most or len(files), len(files))):
            link = target / file.relative_to(folder)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file.resolve())
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--images", type=int, help="the most to train on, and the most to test on")
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    arguments = parser.parse_args()

    print(processor())
    for folder in arguments.folders:
        runs = {name: [] for name in arguments.only}
        with TemporaryDirectory() as temporary:
            data = sample(folder, Path(temporary), arguments.images)
            for seed in range(arguments.seeds):
                for name, own in runs.items():
                    own.append(CONTESTANTS[name](data, seed))
                    print(f"{folder.name}, seed {seed}, {name}: {json.dumps(own[-1])}", flush=True)
        means = {
            name: {figure: mean(run[figure] for run in own) for figure in own[0]}
            for name, own in runs.items()
        }
        for name, figures in means.items():
            ratio = figures["seconds"] / means[arguments.only[0]]["seconds"]
            print(
                f"{folder.name}, mean, {name}: {figures['accuracy']:.1%}, "
                f"{figures['seconds']:.0f} s ({ratio:.2f} times the first), "
                f"peak {figures['peak_gb']:.1f} GB",
                flush=True,
            )


if __name__ == "__main__":
    main()
