"""How well `unfamiliar` tells one data set from another, and a left-out class from the rest.

    python benchmarks/unfamiliar.py DATA... [--images 400] [--model RUN] [--keep DIR]

Each DATA is anything that `train` reads. With no test split, a quarter stands in for one. The
features are frozen DenseNet-121's unless --model names another, and the summary is fitted as
training fits it, with a tenth of the images for validation.

For the left-out class, the top score of a logistic head is cut at the same false-alarm rate.
"""

import argparse
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import densenet_keras as dk
from densenet_keras.inference.familiarity import Familiarity, summarise


@cache
def model_named(name):
    return name or dk.DenseNet121(weights="imagenet", classes=2)


def sample_of(data, most):
    """Training and test examples."""
    dataset, random = dk.load_dataset(data), np.random.default_rng(0)
    train, test = (
        [split.examples[row] for row in random.permutation(len(split))]
        for split in (dataset.train, dataset.test)
    )
    if not test:
        test, train = train[: len(train) // 4], train[len(train) // 4 :]
    return {"train": train[:most], "test": test[: most // 2]}, dataset.multi_label


def features_of(data, arguments, folder):
    """The features and classes of both parts. Multi-label data has no classes."""
    file = folder / f"{'-'.join(Path(data).parts[-2:])}.npz"
    if not file.exists():
        (parts, multi_label), arrays = sample_of(data, arguments.images), {}
        for name, examples in parts.items():
            sources = [example.source() for example in examples]
            answers = dk.predict(model_named(arguments.model), sources, embeddings=True)
            arrays[name] = np.array([answer.embedding for answer in answers], np.float32)
            arrays[f"{name}_classes"] = ["" if multi_label else e.labels[0] for e in examples]
        np.savez(file, **arrays)
    return dict(np.load(file))


def fitted(train):
    validation, rest = np.split(train, [len(train) // 10])
    return Familiarity.of(summarise(rest, validation), "head", train.shape[1])


def unexplained(summary, features):
    return np.divide(*summary.squares(features))


def report_pairs(sets):
    print("Flagged test images. A row is what was learned, so the diagonal is false alarms.")
    print(f"{'':24}{'images':>12}" + "".join(f"{name[-14:]:>16}" for name in sets))
    for name, own in sets.items():
        summary = fitted(own["train"])
        shares = (
            np.mean(unexplained(summary, one["test"]) >= summary.cut) for one in sets.values()
        )
        counts = f"{len(own['train'])} + {len(own['test'])}"
        print(f"{name[-24:]:24}{counts:>12}" + "".join(f"{share:16.1%}" for share in shares))


def left_out(own, name):
    """The false alarms; then for each method, the share of the class caught, and its AUROC."""
    known, is_new = own["train_classes"] != name, own["test_classes"] == name
    summary = fitted(own["train"][known])
    head = make_pipeline(StandardScaler(), LogisticRegression(alpha=100, max_iter=500))
    head.fit(own["train"][known], own["train_classes"][known])
    ours, doubt = unexplained(summary, own["test"]), -head.predict_proba(own["test"]).max(axis=1)
    alarms = np.mean(ours[~is_new] >= summary.cut)
    doubt_cut = np.quantile(doubt[~is_new], 1 - alarms)
    return (
        alarms,
        np.mean(ours[is_new] >= summary.cut),
        roc_auc_score(is_new, ours),
        np.mean(doubt[is_new] > doubt_cut),
        roc_auc_score(is_new, doubt),
    )


def report_left_out(sets):
    print("\nEach class left out in turn; the mean of the classes.")
    for name, own in sets.items():
        if len(classes := np.unique(own["test_classes"])) > 2:
            alarms, ours, our_area, top, top_area = np.mean([left_out(own, c) for c in classes], 0)
            print(
                f"{name[-24:]:24} at {alarms:.1%} false alarms, unfamiliar catches {ours:.0%} "
                f"(AUROC {our_area:.2f}), and the top score {top:.0%} (AUROC {top_area:.2f})"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--images", type=int, default=400, help="training images of each set")
    parser.add_argument("--model")
    parser.add_argument("--keep", type=Path, help="a folder for the features, to reuse them")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        sets = {data: features_of(data, arguments, folder) for data in arguments.data}
    report_pairs(sets)
    report_left_out(sets)
