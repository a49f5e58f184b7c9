"""Running a model over a split."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.data import Dataset, Split, load_dataset
from densenet_keras.errors import ImageError, InputError
from densenet_keras.evaluation.metrics import Evaluation
from densenet_keras.images import ImageSource
from densenet_keras.inference import Predictor, PredictorSource, open_predictor
from densenet_keras.inference.local import LocalPredictor
from densenet_keras.progress import progress_bar, remark
from densenet_keras.spec import SPLIT_FILE


def evaluate(model: PredictorSource, data: Dataset | Any, *, exit: int | None = None) -> Evaluation:
    """Score the test split, else the validation split, else all the images.

    >>> print(evaluate("runs/photos", "photos/"))

    Args:
        model: Anything that `predict` takes.
        data: A data set, or anything that `load_dataset` takes.
        exit: Stop at this exit of an MSDNet.
    """
    data = copy(data) if isinstance(data, Dataset) else load_dataset(data)
    source = model
    if exit is not None:
        from densenet_keras.models import at_exit

        model = at_exit(model, exit)
    predictor = open_predictor(model)
    held_out = predictor.spec.held_out if isinstance(predictor, LocalPredictor) else ""
    restore_split_of(source, held_out, data)
    name, split = split_to_score(data)
    if name == "all":
        remark(
            "The data has no test or validation split, and none that the model is known to have "
            "held out. If it was trained on these images, this score is too high."
        )
    result = score(predictor, split, name, map(split.source, range(len(split))))
    if missing := sum(problem.kind == "missing" for problem in data.problems):
        remark(f"Rows of the table with no file: {missing:,}. `densenet-keras check` lists them.")
    return replace(result, left_out=result.left_out + missing)


def run_folder_of(model: Any) -> Path | None:
    """The run that a path names, directly or by its model file."""
    if not isinstance(model, str | PathLike):
        return None
    run = Path(model).parent if Path(model).is_file() else Path(model)
    return run if (run / SPLIT_FILE).is_file() else None


def restore_split_of(source: Any, held_out: str, data: Dataset) -> bool:
    """If the model was trained on this data, hold out the images that its training did."""
    if run := run_folder_of(source):
        return data.restore_split(run / SPLIT_FILE)
    return data.hold_out_marked(held_out)


def split_to_score(data: Dataset) -> tuple[str, Split]:
    held_out = (("test", data.test), ("validation", data.validation))
    return next(((name, split) for name, split in held_out if len(split)), ("all", data.train))


def score(
    predictor: Predictor, split: Split, name: str, sources: Iterable[ImageSource]
) -> Evaluation:
    labels = predictor.labels
    truth = split.labels_by(labels.names)
    if truth.ndim == 2 and not labels.multi_label:
        raise InputError(
            "The data has several labels an image, but the model picks one class. Train a model "
            "on this data, or pass --label-separator none if each cell is one label."
        )
    if labels.multi_label and truth.ndim == 1:
        truth = np.eye(len(labels.names), dtype=np.float32)[truth]

    rows, errors = {}, []
    with progress_bar("Scoring", len(split)) as advance:
        for index, row in enumerate(predictor.answers(sources)):
            if isinstance(row, ImageError):
                errors.append(f"{split.names[index]}: {row}")
            else:
                rows[index] = row
            advance(1)
    if len(errors) > len(rows) or not rows:
        raise InputError(
            f"Only {len(rows)} of {len(split)} images can be read, so the path or the format is "
            f"probably wrong. {''.join(errors[:1])}"
        )
    if errors:
        remark(f"Left out {len(errors):,} unreadable images, such as {errors[0]}")
    kept, probabilities = list(rows), np.stack([row.in_order_of(labels) for row in rows.values()])
    exits = [row.exit for row in rows.values()]
    files = [split.names[index] for index in kept]
    return Evaluation(
        labels,
        truth[kept],
        probabilities,
        name,
        files,
        len(errors),
        lambda i: split.source(kept[i]),
        None if None in exits else np.array(exits),
    )
