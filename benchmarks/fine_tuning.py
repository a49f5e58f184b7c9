"""Time to a trained model: `densenet-keras train` beside a full fine-tune in timm.

    python benchmarks/fine_tuning.py FOLDER... [--seeds 3] [--peer-seeds 3]

Each folder holds train/ and test/. Times are of whole processes, start-up and scoring included,
with the weights already downloaded. See peers/README.md for the peer's environment.
"""

import argparse
import json
import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from processes import HERE, PEER_PYTHON, measure


def ours(folder: Path, seed: int) -> dict[str, float]:
    with TemporaryDirectory() as run:
        command = ["-m", "densenet_keras", "train", folder, "--out", run, "--seed", seed]
        result = measure([sys.executable, *command], prints_json=False)
        accuracy = json.loads(Path(run, "metrics.json").read_text())["accuracy"]
    return {**result, "accuracy": accuracy}


def peer(folder: Path, seed: int) -> dict[str, float]:
    return measure([PEER_PYTHON, HERE / "peers/timm_fine_tune.py", folder, seed])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-seeds", type=int, default=3)
    arguments = parser.parse_args()

    seconds = {}
    for train, seeds in ((ours, arguments.seeds), (peer, arguments.peer_seeds)):
        runs = []
        for seed in range(seeds):
            for folder in arguments.folders:
                runs.append(run := train(folder, seed))
                print(
                    f"{train.__name__} {folder.name} seed {seed}: {run['accuracy']:.1%}, "
                    f"{run['seconds']:.0f} s, peak {run['peak_gb']:.1f} GB",
                    flush=True,
                )
        if runs:
            seconds[train] = mean(run["seconds"] for run in runs)
            print(f"{train.__name__}: mean accuracy {mean(run['accuracy'] for run in runs):.1%}")
    if len(seconds) == 2:
        print(f"Our time is {seconds[ours] / seconds[peer]:.2f} of the peer's.")


if __name__ == "__main__":
    main()
