"""Train networks of like size on the papers' schedule, and draw their error against their cost.

    python benchmarks/from_scratch.py DATA RUNS [--epochs 18] [--figure errors.svg]

DATA holds train/ and test/, such as CIFAR-10 as class folders. Each network gets a run folder in
RUNS, so a second call goes on where the first stopped. Needs the `benchmarks` extra.
"""

import argparse
import json
import subprocess
from pathlib import Path

import matplotlib
import numpy as np
from processes import CLI

import densenet_keras as dk
from densenet_keras import figures
from densenet_keras.analyses.experiments import Comparison


def trained(data: str, name: str, epochs: int, run: Path) -> Path:
    if not (run / "metrics.json").exists():
        options = ["--model", name, "--recipe", "paper", "--epochs", str(epochs), "--resume"]
        command = [*CLI, "train", data, "--out", run, *options]
        subprocess.run(command, check=True)
    return run


def compared(runs: list[Path]) -> Comparison:
    models = [dk.load_model(run) for run in runs]
    metrics, histories = (
        [json.loads((run / file).read_text()) for run in runs]
        for file in ("metrics.json", "history.json")
    )
    return Comparison(
        f"After {len(histories[0])} epochs, on {metrics[0]['images']:,} test images",
        tuple(run.name for run in runs),
        np.array([sum(np.prod(w.shape) for w in model.trainable_weights) for model in models]),
        np.array([dk.multiply_adds(model) for model in models]),
        1 - np.array([one["accuracy"] for one in metrics]),
        1 - np.array([one["interval"] for one in metrics])[:, ::-1],
        tuple(np.array([epoch["loss"] for epoch in history]) for history in histories),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("runs", type=Path)
    parser.add_argument("--models", nargs="+", default=["densenet-bc-22-12", "resnet-8", "plain-8"])
    parser.add_argument("--epochs", type=int, default=18)
    parser.add_argument("--figure", type=Path, default=Path("errors.svg"))
    arguments = parser.parse_args()

    data, epochs = arguments.data, arguments.epochs
    result = compared(
        [trained(data, one, epochs, arguments.runs / one) for one in arguments.models]
    )
    print(result, "95% intervals:", result.intervals.round(3), sep="\n")
    matplotlib.rcParams["svg.fonttype"] = "none"
    figures.error_against_cost(result).savefig(arguments.figure, metadata={"Date": None})


if __name__ == "__main__":
    main()
