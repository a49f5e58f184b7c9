"""`compare`: two models on the same images, to decide whether one should replace the other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from densenet_keras.data import Dataset
from densenet_keras.data.examples import some_of
from densenet_keras.errors import InputError
from densenet_keras.evaluation.display import Displayed, Table
from densenet_keras.evaluation.intervals import Interval
from densenet_keras.evaluation.metrics import Evaluation
from densenet_keras.evaluation.scoring import origin_of, score_together, seen_by
from densenet_keras.inference import PredictorSource, open_predictor
from densenet_keras.runs import dataset_for
from densenet_keras.spec import LabelSpec

_WORSE_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Displayed):
    """How a new model differs from an old one. Print it, or read `result["difference"]`."""

    # Of the same images, over the classes of both. A model never gives a class that it lacks.
    old: Evaluation
    new: Evaluation
    # Known only to the old model, and only to the new.
    lost_classes: list[str]
    new_classes: list[str]

    @property
    def images(self) -> int:
        return self.new.images

    @property
    def difference(self) -> float | None:
        """The new model's score less the old one's."""
        return _change(self.old.score, self.new.score)

    def interval(self) -> Interval | None:
        """The difference's 95% confidence interval."""
        old, new = self.old.estimate, self.new.estimate
        return new.interval_of_gain_over(old) if old and new else None

    @cached_property
    def per_class(self) -> dict[str, dict[str, Any]]:
        """Each class's recall, or for several labels its AUROC, before and after."""
        figure, rows = "auroc" if self.new.labels.multi_label else "recall", {}
        for name, row in self.new.per_class.items():
            old, new = self.old.per_class[name][figure], row[figure]
            rows[name] = {"images": row["images"], "old": old, "new": new}
            rows[name]["difference"] = _change(old, new)
        return rows

    @cached_property
    def worse(self) -> list[dict[str, str]]:
        """The images that the new model gets more wrong, its surest first."""
        old, new, rows = self.old, self.new, np.flatnonzero(self._added_errors > 0)
        rows = rows[np.argsort(-new.task.confidence(new.probabilities[rows]), kind="stable")]
        columns = (
            [new.files[row] for row in rows],
            new.names_in(new.task.marks(new.truth[rows]) == 1),
            *(one.names_in(one.task.selected(one.probabilities[rows])) for one in (old, new)),
        )
        titles = ("file", "truth", "old", "new")
        return [dict(zip(titles, row, strict=True)) for row in zip(*columns, strict=True)]

    @property
    def better(self) -> int:
        """How many images the new model gets less wrong."""
        return int(np.sum(self._added_errors < 0))

    def __getitem__(self, figure: str) -> Any:
        return self.to_dict()[figure]

    def to_dict(self) -> dict[str, Any]:
        interval = self.interval()
        return {
            "split": self.new.split,
            "images": self.images,
            "score": self.new.score_name,
            "old": self.old.score,
            "new": self.new.score,
            "difference": self.difference,
            "interval": interval and list(interval),
            "lost_classes": self.lost_classes,
            "new_classes": self.new_classes,
            "left_out": self.new.left_out,
            "already_learned": self.new.already_learned,
            "per_class": self.per_class,
            "better": self.better,
            "worse": self.worse,
        }

    def headline(self) -> str:
        task, interval = self.new.task, self.interval()
        if interval is None:
            return "These images cannot compare the models: no label is on some and off others."
        low, high = interval
        verdict = "These images cannot tell which is better."
        if low > 0 or high < 0:
            verdict = f"The new model is {'better' if low > 0 else 'worse'}."
        old, new = map(task.format, (self.old.score, self.new.score))
        change, least, most = (task.format(x, signed=True) for x in (self.difference, low, high))
        return (
            f"On {self.images:,} images, {task.score_title} went from {old} to {new}: {change} "
            f"(95% interval {least} to {most}). {verdict}"
        )

    def remarks(self) -> list[str]:
        remarks = self.new.remarks_on_left_out()
        shown = f"; the first {_WORSE_SHOWN} are shown" * (len(self.worse) > _WORSE_SHOWN)
        remarks.append(
            f"Images that got better: {self.better:,}. Worse: {len(self.worse):,}{shown}."
        )
        if silent := [name for name in ("old", "new") if getattr(self, name).maybe_learned]:
            remarks.append(
                f"Nothing says which images the {' or the '.join(silent)} model learned. Any among "
                "these favour that model. For TF Serving, give its export folder instead."
            )
        if self.new.tuned_share:
            remarks.append(
                f"{self.new.tuned_share:.0%} of these images are validation images, which favour "
                "the model that they helped to choose."
            )
        if self.new_classes:
            remarks.append(f"Only the new model knows {some_of(self.new_classes)}.")
        if self.lost_classes:
            remarks.append(f"The new model has lost {some_of(self.lost_classes)}.")
        return remarks

    def tables(self) -> list[Table]:
        worse = {
            row["file"]: {title: row[title] or "nothing" for title in ("truth", "old", "new")}
            for row in self.worse[:_WORSE_SHOWN]
        }
        return [Table("class", self.per_class), Table("image that got worse", worse)]

    @cached_property
    def _added_errors(self) -> np.ndarray:
        marks = self.new.task.marks(self.new.truth)
        old, new = (
            np.nansum(abs(one.task.selected(one.probabilities) - marks), axis=1)
            for one in (self.old, self.new)
        )
        return new - old


def compare(
    old: PredictorSource,
    new: PredictorSource,
    data: Dataset | Any,
    *more_data: Any,
    **data_options: Any,
) -> Comparison:
    """Score two models on the images that neither has learned.

    >>> print(compare("http://localhost:8501/v1/models/densenet", "runs/february", "march/"))

    Args:
        old: Anything that `predict` takes, such as the live server.
        new: The model that may replace it.
        data: A data set, or anything that `load_dataset` takes. It is split as for `evaluate`.
        more_data: Further sources, merged by class name.
        data_options: Those of `load_dataset`. By default, those of the newer run are used again.
    """
    origins = [origin_of(old), origin_of(new)]
    run = next((origin for origin in reversed(origins) if origin and origin.run), None)
    dataset = dataset_for(run, data, *more_data, **data_options)
    predictors = [open_predictor(old), open_predictor(new)]
    before, after = (predictor.labels for predictor in predictors)
    if before.multi_label != after.multi_label:
        raise InputError(
            "One model picks one class and the other selects several labels, so their scores "
            "cannot be compared. Run `evaluate` on each."
        )
    lost = [name for name in before.names if name not in after.names]
    added = [name for name in after.names if name not in before.names]
    names = (*before.names, *added)
    labels = LabelSpec(names, (0.5,) * len(names) if after.multi_label else None)
    seen = list(map(seen_by, predictors, origins, strict=True))
    results = score_together(
        predictors, labels, dataset, dataset.unlearned(seen[0] | seen[1]), seen
    )
    return Comparison(results[0], results[1], lost, added)


def _change(old: float | None, new: float | None) -> float | None:
    return None if old is None or new is None else new - old
