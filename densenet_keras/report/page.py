"""One self-contained HTML page about a model and the images it was scored on."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from densenet_keras.data import Problem
from densenet_keras.errors import InputError
from densenet_keras.evaluation import Evaluation
from densenet_keras.evaluation.display import Table
from densenet_keras.report import charts, findings
from densenet_keras.report.cards import MOST_ILLUSTRATED, cards_for

if TYPE_CHECKING:
    from densenet_keras.models import ModelSource

# How the report of every release starts. A test keeps the template in step with it.
_REPORT_START = re.compile(
    rb"\s*<!doctype html>.*img-src data:; style-src 'unsafe-inline'\">\s*"
    rb"<title>(Accuracy|Mean AUROC) ",
    re.DOTALL,
)
_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT_WORDS = re.compile(f"([{_RIGHT_TO_LEFT}]+(?:[ \u200c\u200d]+[{_RIGHT_TO_LEFT}]+)*)")


class Teaching(NamedTuple):
    """What learning from unlabelled photos gained. The scores are on the validation images."""

    teacher: str
    # How many unlabelled photos there were, and how many were taught on.
    pool: int
    used: int
    teacher_score: float | None
    untaught_score: float | None
    taught_score: float | None


def write_report(
    result: Evaluation,
    path: str | os.PathLike[str],
    model: "ModelSource | None" = None,
    *,
    problems: Sequence[Problem] = (),
    history: Sequence[Mapping[str, Any]] = (),
    best: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    model_name: str = "",
    reading: str = "",
    class_counts: Mapping[str, Mapping[str, int]] | None = None,
    notes: Sequence[str] = (),
    unseen_training: Evaluation | None = None,
    teaching: Teaching | None = None,
) -> None:
    """Write the report of an evaluation. With the Keras `model`, mistakes get heat maps.

    >>> write_report(evaluate(model, data), "report.html", model)

    It replaces an earlier report, and no other file. `fine_tune` fills in the keywords.
    `class_counts` is by split and then by class. `unseen_training` evaluates the training images
    with heads that did not see them, and is searched for wrong labels.
    """
    require_report_path(path)
    classifier = None
    if model is not None:
        from densenet_keras.models import open_classifier

        classifier = open_classifier(model)
        model_name = model_name or str(classifier.origin or "")
    mistakes = findings.mistakes(result)
    searched = [(result, mistakes)]
    if unseen_training is not None:
        searched.append((unseen_training, findings.mistakes(unseen_training)))
    classes, sensitivity, _, *subgroups = result.tables()
    weakest = {name: classes.rows[name] for name in findings.weakest_first(result)}
    page = _TEMPLATES.get_template("page.html").render(
        result=result,
        model_name=model_name or (settings or {}).get("model"),
        notes=list(dict.fromkeys([*result.remarks(), *notes])),
        teaching=teaching,
        classes=classes,
        weakest=Table(classes.index, weakest),
        confusions=None if result.labels.multi_label else findings.Confusions.of(result),
        sensitivity=sensitivity,
        subgroups=subgroups,
        roc_curves=charts.roc_curves(result),
        calibration=charts.calibration(result),
        mistakes=cards_for(mistakes, result, classifier, with_heat_maps=True),
        most_illustrated=MOST_ILLUSTRATED,
        doubtful=[
            (one, cards_for([m for m in found if m.looks_mislabelled], one, classifier))
            for one, found in searched
        ],
        doubtful_below=findings.DOUBTFUL_BELOW,
        folder=_shared_folder([file for one, _ in searched for file in one.files]),
        learning_curves=charts.learning_curves(result, history, best or {}) if history else [],
        best=best,
        reading=reading,
        class_counts=_counts_table(class_counts or {}),
        problems=_by_kind([*problems, *result.problems]),
        settings=settings,
        settings_text=json.dumps(settings, indent=2, ensure_ascii=False),
    )
    Path(path).write_text(page, "utf-8", errors="replace")


def require_report_path(path: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot be written, or that holds anything but an earlier report."""
    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Make it, or choose another.")
    if not os.access(path if path.exists() else path.parent, os.R_OK | os.W_OK):
        raise InputError(f"{path} cannot be written. Check its permissions, or choose another.")
    if path.exists() and not _is_replaceable(path):
        raise InputError(
            f"{path} exists and is not a report, so it is left as it is. Give the report a name "
            "of its own, such as report.html."
        )


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return not start or _REPORT_START.match(start) is not None


def _shared_folder(files: Sequence[str]) -> str:
    levels = zip(*(file.split(os.sep)[:-1] for file in files), strict=False)  # noqa: PTH206
    return "".join(names[0] + os.sep for names in takewhile(lambda n: len(set(n)) == 1, levels))


def _counts_table(counts: Mapping[str, Mapping[str, int]]) -> Table:
    used = {split: of_class for split, of_class in counts.items() if any(of_class.values())}
    names = dict.fromkeys(name for of_class in used.values() for name in of_class)
    rows = {name: {split: used[split].get(name, 0) for split in used} for name in names}
    return Table("class", rows)


def _by_kind(problems: Sequence[Problem]) -> dict[str, list[Problem]]:
    of_kind = defaultdict(list)
    for problem in dict.fromkeys(problems):
        of_kind[problem.kind].append(problem)
    return of_kind


def _in_order(text: str) -> Markup:
    """A path or sentence whose Arabic or Hebrew words cannot reorder what stands around them."""
    parts = _RIGHT_TO_LEFT_WORDS.split(text)
    isolated = (Markup("<bdi>%s</bdi>") % part if at % 2 else part for at, part in enumerate(parts))
    return Markup('<span class="text">%s</span>') % Markup().join(isolated)


# The templates are package files; users' names are only ever values in them, and are escaped.
_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["in_order"] = _in_order
