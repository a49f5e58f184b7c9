"""One self-contained HTML page about a model and the images it was scored on."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import Any

import keras
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image, ImageOps
from sklearn.metrics import roc_curve

from densenet_keras.data import Problem
from densenet_keras.errors import ImageError
from densenet_keras.evaluation import Evaluation
from densenet_keras.evaluation.calibration import calibration_error, reliability, untempered
from densenet_keras.images import read_pixels
from densenet_keras.report import findings
from densenet_keras.report.charts import Chart, chart
from densenet_keras.report.heat_maps import grad_cam

_MISTAKES_SHOWN, _ROWS_SHOWN, _CURVES_IN_A_CHART = 12, 200, 8
_FEW_CLASSES = 20
_THUMBNAIL_SIDE = 224
# The template is a package file; users' names are only ever values in it, and are escaped.
_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
)


def write_report(
    result: Evaluation,
    path: str | PathLike[str],
    model: keras.Model | None = None,
    *,
    problems: Sequence[Problem] = (),
    history: Sequence[Mapping[str, Any]] = (),
    best: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Write the report of an evaluation. With the Keras `model`, mistakes get heat maps.

    >>> write_report(evaluate(model, data), "report.html", model)

    `fine_tune` adds the rest: the data's problems, the epochs, the one kept, and the settings.
    """
    mistakes = findings.mistakes(result)
    try:
        worst = _illustrated(mistakes[:_MISTAKES_SHOWN], result, model)
    except ImageError:  # A photo that has moved since it was scored must not cost the run.
        worst = [(mistake, []) for mistake in mistakes[:_MISTAKES_SHOWN]]
    page = _TEMPLATES.get_template("page.html").render(
        result=result,
        interval=result.interval(),
        best=best,
        classes=_classes(result),
        few_classes=_FEW_CLASSES,
        folder=_shared_folder(result.files),
        learning_curves=_learning_curves(history),
        confusion=None if result.labels.multi_label else _confusion(result),
        roc_curves=_roc_curves(result) if result.labels.multi_label else [],
        calibration=_calibration(result, (best or {}).get("temperature")),
        mistake_count=len(mistakes),
        worst=worst,
        doubtful=[mistake for mistake in mistakes if mistake.looks_mislabelled],
        problems=problems,
        rows_shown=_ROWS_SHOWN,
        settings=settings,
        settings_text=json.dumps(settings, indent=2, ensure_ascii=False),
    )
    Path(path).write_text(page, "utf-8", errors="replace")


def _shared_folder(files: Sequence[str]) -> str:
    levels = zip(*(file.split("/")[:-1] for file in files), strict=False)
    return "".join(f"{names[0]}/" for names in takewhile(lambda n: len(set(n)) == 1, levels))


def _learning_curves(history: Sequence[Mapping[str, Any]]) -> list[Chart]:
    history = [epoch for epoch in history if epoch["phase"] != "final head"]

    def curves(y_label: str, **figures: str) -> list[Chart]:
        lines = {
            name: ([epoch["epoch"] for epoch in known], [epoch[figure] for epoch in known])
            for figure, name in figures.items()
            if (known := [epoch for epoch in history if figure in epoch])
        }
        return [chart("epoch", y_label, lines)] if lines else []

    return [
        *curves("loss", loss="training (smoothed labels)", val_loss="validation"),
        *curves("score", val_accuracy="validation accuracy", val_mean_auroc="validation AUROC"),
    ]


def _classes(result: Evaluation) -> list[tuple[str, dict[str, Any]]]:
    """Each class's figures. Where they are too many to read through, the weakest come first."""
    rows = list(result.per_class.items())
    if len(rows) <= _FEW_CLASSES:
        return rows
    return sorted(rows, key=lambda row: np.inf if row[1]["recall"] is None else row[1]["recall"])


def _confusion(result: Evaluation) -> dict[str, Any]:
    matrix = findings.confusion_matrix(result)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    return {
        "counts": matrix,
        "strengths": (0.8 * np.sqrt(shares)).round(2),
        "filled": np.argwhere(matrix).tolist(),
        "pairs": findings.most_confused(matrix, 20),
    }


def _roc_curves(result: Evaluation) -> list[Chart]:
    lines = [
        (f"{name} ({auroc:.3f})", roc_curve(result.truth[:, i], result.probabilities[:, i])[:2])
        for i, name in enumerate(result.labels.names)
        if (auroc := result.per_class[name]["auroc"]) is not None
    ]
    return [
        chart("false positive rate", "true positive rate", dict(group), unit_square=True)
        for start in range(0, len(lines), _CURVES_IN_A_CHART)
        if (group := lines[start : start + _CURVES_IN_A_CHART])
    ]


def _calibration(result: Evaluation, temperature: float | None) -> Chart:
    versions = {"the model": result.probabilities}
    if temperature:
        before = untempered(result.probabilities, temperature, result.labels.multi_label)
        versions[f"before its temperature of {temperature:.2f}"] = before
    lines: dict[str, Any] = {
        f"{name}: error {calibration_error(scores, result.truth):.1%}": (
            reliability(scores, result.truth)[:2]
        )
        for name, scores in versions.items()
    }
    return chart("score", "share that is right", lines, unit_square=True)


def _illustrated(
    mistakes: list[findings.Mistake], result: Evaluation, model: keras.Model | None
) -> list[tuple[findings.Mistake, list[str]]]:
    if not mistakes or result.source is None:
        return [(mistake, []) for mistake in mistakes]
    sources = [result.source(mistake.row) for mistake in mistakes]
    side = (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    columns = [[ImageOps.contain(Image.fromarray(read_pixels(one)), side) for one in sources]]
    if model is not None:
        heat_maps = grad_cam(model, sources, [mistake.suspect for mistake in mistakes])
        columns.append([heat_map.draw(_THUMBNAIL_SIDE) for heat_map in heat_maps])
    return [
        (mistake, [_data_url(picture) for picture in pictures])
        for mistake, *pictures in zip(mistakes, *columns, strict=True)
    ]


def _data_url(picture: Image.Image) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, "jpeg")
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
