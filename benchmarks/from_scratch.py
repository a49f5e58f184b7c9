"""Train small networks from scratch, and draw their learning curves.

    python benchmarks/from_scratch.py DATA --epochs 3 --figure curves.svg

DATA holds train/ and test/, such as CIFAR-10 as class folders. Needs the `benchmarks` extra.
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib import pyplot
from processes import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--models", nargs="+", default=["densenet-bc-40-12", "resnet-14"])
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--figure", type=Path, default=Path("curves.svg"))
    arguments = parser.parse_args()

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, (loss, error) = pyplot.subplots(1, 2, figsize=(8, 3), layout="constrained")
    for model in arguments.models:
        with TemporaryDirectory() as run:
            options = ["--model", model, "--epochs", arguments.epochs, "--augment", "shift,flip"]
            command = [sys.executable, "-m", "densenet_keras", "train", arguments.data, *options]
            cost = measure([*command, "--out", run], prints_json=False)
            history = json.loads(Path(run, "history.json").read_text())
            accuracy = json.loads(Path(run, "metrics.json").read_text())["accuracy"]
        print(f"{model}: test error {1 - accuracy:.1%}, {cost}\n{history}", flush=True)
        epochs = [epoch["epoch"] for epoch in history]
        loss.plot(epochs, [epoch["loss"] for epoch in history], "o-", label=model)
        error.plot(epochs, [100 - 100 * epoch["val_accuracy"] for epoch in history], "o-")
    loss.set(xlabel="epoch", ylabel="training loss", xticks=epochs)
    error.set(xlabel="epoch", ylabel="validation error, %", xticks=epochs)
    loss.legend()
    figure.savefig(arguments.figure, metadata={"Date": None})


if __name__ == "__main__":
    main()
