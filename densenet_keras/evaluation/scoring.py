"""`evaluate`: running a model over the labelled images that it has not learned."""

import csv as csv_files
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.data import Dataset, Problem, Seen, Split, Unlearned
from densenet_keras.data.examples import some_of
from densenet_keras.errors import ImageError, InputError, ServerError
from densenet_keras.evaluation.metrics import Evaluation
from densenet_keras.images import ImageSource
from densenet_keras.inference import Predictor, PredictorSource, open_predictor
from densenet_keras.inference.files import as_text, new_file
from densenet_keras.locations import Location, locate
from densenet_keras.progress import progress_bar, remark
from densenet_keras.runs import dataset_for
from densenet_keras.spec import Answer, LabelSpec
from densenet_keras.task import Task

type Outcome = Answer | ImageError


def evaluate(
    model: PredictorSource,
    data: Dataset | Any,
    *more_data: Any,
    exit: int | None = None,
    by: str | None = None,
    csv: str | PathLike[str] | None = None,
    precision: str = "float32",
    **data_options: Any,
) -> Evaluation:
    """Score the test split, else the validation split, else everything; less what was learned.

    >>> print(evaluate("runs/photos", "photos/"))

    Args:
        model: Anything that `predict` takes.
        data: A data set, or anything that `load_dataset` takes.
        more_data: Further sources, merged by class name.
        exit: Stop at this exit of an MSDNet.
        by: A column of the table. The images of each of its values are also scored apart.
        csv: A new file for a row for each image: its file, its truth and every probability.
        precision: "bfloat16" is faster where the processor has it.
        data_options: Those of `load_dataset`. By default, a run's own are used again.
    """
    origin = origin_of(model)
    dataset = dataset_for(origin, data, *more_data, **data_options)
    if by is not None:
        _require_column(dataset, by)
    with nullcontext() if csv is None else new_file(Path(csv)) as table:
        if exit is not None:
            from densenet_keras.models import open_classifier

            model = open_classifier(model).at_exit(exit)
        predictor = open_predictor(model, precision=precision)
        seen = seen_by(predictor, origin)
        images = dataset.unlearned(seen)
        (result,) = score_together([predictor], predictor.labels, dataset, images, [seen], by)
        if table:
            _write_table(result, table)
    return result


def origin_of(model: PredictorSource) -> Location | None:
    if isinstance(model, str | PathLike | Location):
        return locate(model)
    return getattr(model, "origin", None)


def seen_by(predictor: Predictor, origin: Location | None) -> Seen:
    """The images that a model records. TF Serving does not pass them on."""
    spec = getattr(predictor, "spec", None)
    return Seen() if spec is None else Seen.of(spec, origin.run if origin else None)


def count_unusable(data: Dataset, problems: Iterable[Problem]) -> int:
    """`left_out`: rows with no file, and unreadable images in the listed split that is scored."""
    names = set((data.test or data.validation or data.train).names)
    return sum(
        p.kind == "missing" or (p.kind == "unreadable" and p.file in names) for p in problems
    )


def score(
    predictor: Predictor, split: Split, name: str, sources: Iterable[ImageSource] | None = None
) -> Evaluation:
    """Score a split as it is. `sources` may stand in for its original images."""
    labels = predictor.labels
    truth = Task.of(labels).encode(split.labels_by(labels.names))
    outcomes = _outcomes(predictor, split, sources)
    rows, failures = _answered_by_all([outcomes], split)
    result = _evaluation(labels, labels, split, name, truth, outcomes, rows)
    return replace(result, left_out=len(failures), problems=failures)


def score_together(
    predictors: Sequence[Predictor],
    labels: LabelSpec,
    data: Dataset,
    images: Unlearned,
    seen: Sequence[Seen],
    by: str | None = None,
) -> list[Evaluation]:
    """Score each model on the same images, over `labels`, which has the classes of them all."""
    split = images.split
    for predictor in predictors:
        _require_known_order(predictor.labels, split)
    truth = Task.of(labels).encode(split.labels_by(labels.names))
    for note in images.notes:
        remark(note)
    outcomes = [_outcomes(predictor, split) for predictor in predictors]
    rows, failures = _answered_by_all(outcomes, split)
    values = [split.examples[row].columns.get(by) or "(empty)" for row in rows] if by else []
    return [
        replace(
            _evaluation(predictor.labels, labels, split, images.name, truth, own, rows),
            left_out=count_unusable(data, images.problems) + len(failures),
            already_learned=images.learned,
            problems=images.problems + failures,
            # Where a model has no record, a validation split may well have been its own.
            tuned_on=split.validated[rows] | (images.name == "validation" and not all(seen)),
            maybe_learned=images.name == "all" and not record.is_complete,
            by=(by, values) if by else None,
        )
        for predictor, own, record in zip(predictors, outcomes, seen, strict=True)
    ]


def _outcomes(
    predictor: Predictor, split: Split, sources: Iterable[ImageSource] | None = None
) -> list[Outcome]:
    outcomes = []
    with progress_bar("Scoring", len(split)) as advance:
        for outcome in predictor.answers(sources or map(split.source, range(len(split)))):
            outcomes.append(outcome)
            advance(1)
    return outcomes


def _answered_by_all(
    outcomes: Sequence[Sequence[Outcome]], split: Split
) -> tuple[list[int], list[Problem]]:
    """The rows that every model answered, and why each of the others failed."""
    rows, failures = [], []
    for row, together in enumerate(zip(*outcomes, strict=True)):
        if error := next((one for one in together if isinstance(one, ImageError)), None):
            failures.append(Problem(split.names[row], "unreadable", str(error)))
        else:
            rows.append(row)
    first = "".join(f"{problem.file}: {problem.message}" for problem in failures[:1])
    if len(failures) > len(rows) or not rows:
        raise InputError(
            f"Only {len(rows)} of {len(split)} images can be read, so the path or the format is "
            f"probably wrong. {first}"
        )
    if failures:
        remark(f"Left out {len(failures):,} images that the model cannot read, such as {first}")
    return rows, failures


def _evaluation(
    own: LabelSpec,
    labels: LabelSpec,
    split: Split,
    name: str,
    truth: np.ndarray,
    outcomes: Sequence[Any],
    rows: list[int],
) -> Evaluation:
    """A class of `labels` that the model's `own` lack gets no probability."""
    answers: list[Answer] = [outcomes[row] for row in rows]
    if len(versions := {answer.version for answer in answers}) > 1:
        raise ServerError(
            f"The server changed version midway; {some_of(map(str, versions))} answered. Try "
            "again, or end the URL with /versions/N."
        )
    columns = [labels.names.index(each) for each in own.names]
    probabilities = np.zeros((len(rows), len(labels.names)), np.float32)
    probabilities[:, columns] = [answer.in_order_of(own) for answer in answers]
    if np.isnan(probabilities).any():
        raise InputError("The model answers NaN, so its weights are damaged. Train it again.")
    if own.thresholds:
        thresholds = dict(zip(own.names, own.thresholds, strict=True))
        labels = replace(labels, thresholds=tuple(thresholds.get(n, 0.5) for n in labels.names))

    def gathered(field: str) -> np.ndarray | None:
        values = [getattr(answer, field) for answer in answers]
        return None if None in values else np.array(values)

    return Evaluation(
        labels,
        truth[rows],
        probabilities,
        name,
        [split.names[row] for row in rows],
        source=lambda at: split.source(rows[at]),
        exits=gathered("exit"),
        units=split.units[rows],
        unfamiliar=gathered("unfamiliar"),
        unsure=gathered("unsure"),
    )


def _require_column(data: Dataset, title: str) -> None:
    examples = (data.test or data.validation or data.train).examples
    titles = dict.fromkeys(title for example in examples for title in example.columns)
    if title not in titles:
        remedy = f"Choose from {some_of(titles)}." if titles else "--by needs data in a table."
        raise InputError(f'{data.source} has no column "{title}". {remedy}')


def _require_known_order(labels: LabelSpec, split: Split) -> None:
    if not labels.named and len(labels.names) > 10 and isinstance(split.source(0), str | PathLike):
        raise InputError(
            "The model's outputs have no names, and numbered folders can be ordered 0, 1, 2 or, as "
            "Keras's directory loader does, 0, 1, 10. Name the outputs in the order that they "
            "were trained in, with `dk.name_classes(model, names)`."
        )


def _write_table(result: Evaluation, path: Path) -> None:
    marks, rows = result.task.marks(result.truth), range(result.images)
    texts = {
        "file": result.files,
        "truth": result.names_in(marks == 1),
        "predicted": result.names_in(result.task.selected(result.probabilities)),
    }
    if np.isnan(marks).any():
        texts["ignored"] = result.names_in(np.isnan(marks))
    extras = {"exit": result.exits, "unfamiliar": result.unfamiliar, "unsure": result.unsure}
    flags = {title: values for title, values in extras.items() if values is not None}
    # Without the byte-order mark, Excel misreads names that are not ASCII.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv_files.writer(file)
        table.writerow([*texts, *(as_text(f"score_{n}") for n in result.labels.names), *flags])
        for row in rows:
            cells = [as_text(column[row]) for column in texts.values()]
            cells += result.probabilities[row].astype(str).tolist()
            table.writerow(cells + [str(values[row]).lower() for values in flags.values()])
