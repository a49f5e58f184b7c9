"""`Evaluation`: the figures that follow from probabilities and true labels."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from densenet_keras.data.examples import Problem, natural_order, some_of
from densenet_keras.evaluation.abstention import Answerable, Cuts
from densenet_keras.evaluation.calibration import DEFAULT_THRESHOLD, cross_fitted_selection
from densenet_keras.evaluation.curves import Reliability, Roc, sensitivity_at
from densenet_keras.evaluation.display import Displayed, Table
from densenet_keras.evaluation.intervals import Estimate, Interval
from densenet_keras.images import ImageSource
from densenet_keras.spec import LabelSpec
from densenet_keras.task import MultiLabel, Task, auroc

CROSS_VALIDATION = "cross-validation"
# The precisions, and the specificities, that figures are given for.
LEVELS = (0.9, 0.95, 0.99)
# A score is said to lean high when more than this share of its images tuned the model.
_MOST_TUNED_ON = 0.1
_POOR_RECALL, _RECALL_WORTH_GAINING = 0.75, 0.1


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Displayed):
    """How a model did on some images.

    Print it, or read a figure as `result.accuracy` or `result["accuracy"]`.
    """

    labels: LabelSpec
    # Class indices [N]; or for several labels 0 or 1 [N, C], with NaN for an ignored label.
    truth: np.ndarray
    probabilities: np.ndarray
    split: str = "all"
    files: list[str] = field(default_factory=list)
    # How many images of the split are missing or unreadable.
    left_out: int = 0
    # The original image of each row.
    source: Callable[[int], ImageSource] | None = None
    # Of an adaptive model: the exit that answered each image, counted from 1.
    exits: np.ndarray | None = None
    _: KW_ONLY
    # Equal for images that are not independent, such as one patient's.
    units: np.ndarray | None = None
    # Whether each image chose the epoch, calibration or thresholds. By default, validation did.
    tuned_on: np.ndarray | None = None
    # Nothing shows that the model did not train on these images.
    maybe_learned: bool = False
    # How many images were not scored because the model has learned them.
    already_learned: int = 0
    # What is wrong with the data, and why each image was left out.
    problems: Sequence[Problem] = ()
    # Each image's flag, where the model gives one.
    unfamiliar: np.ndarray | None = None
    unsure: np.ndarray | None = None
    # A column's title, and each image's value in it.
    by: tuple[str, Sequence[str]] | None = None
    # Out-of-fold probabilities of every training and validation image.
    cross_validation: Evaluation | None = None

    @cached_property
    def task(self) -> Task:
        return Task.of(self.labels)

    @property
    def images(self) -> int:
        return len(self.truth)

    @property
    def score_name(self) -> str:
        return self.task.score_name

    @cached_property
    def score(self) -> float | None:
        """Accuracy, or for several labels the mean AUROC."""
        return self.task.score(self.probabilities, self.truth)

    def interval(self) -> Interval | None:
        """The score's 95% confidence interval."""
        return None if self.estimate is None else self.estimate.interval()

    @cached_property
    def estimate(self) -> Estimate | None:
        return Estimate.of(self.task, self.probabilities, self.truth, self.units)

    @property
    def baseline(self) -> float:
        """The score of always giving the commonest answer."""
        return self.task.baseline(self.truth)

    @property
    def accuracy(self) -> float:
        return self._figure("accuracy")

    @property
    def balanced_accuracy(self) -> float:
        return self._figure("balanced_accuracy")

    @property
    def auroc(self) -> float | None:
        """Of two classes."""
        return self._figure("auroc")

    @property
    def sensitivity(self) -> dict[str, dict[str, float | None]]:
        """Of two classes: for each, its recall at a specificity of "0.9", "0.95" and "0.99"."""
        return self._figure("sensitivity")

    @property
    def mean_auroc(self) -> float | None:
        return self._figure("mean_auroc")

    @property
    def mean_average_precision(self) -> float | None:
        return self._figure("mean_average_precision")

    @property
    def exit_shares(self) -> list[float]:
        return self._figure("exit_shares")

    @cached_property
    def per_class(self) -> dict[str, dict[str, Any]]:
        if isinstance(self.task, MultiLabel):
            return {name: self._label_figures(at) for at, name in enumerate(self.labels.names)}
        marks, selected = self._marks.T, self._selected.T
        return {name: _hit_rates(marks[at], selected[at]) for name, at in self._present}

    @property
    def calibration_error(self) -> float | None:
        """The mean over classes, so that a rare one counts as much as any."""
        return _mean(self.calibration_errors.values())

    @cached_property
    def calibration_errors(self) -> dict[str, float | None]:
        return {name: curve.error() for name, curve in self.reliability().items()}

    @cached_property
    def answerable(self) -> list[Answerable]:
        """How much can be answered at each precision, if the doubtful images are passed on."""
        cuts = Cuts.of(self.task.confidence(self.probabilities), self._right, self.units)
        return [cuts.answerable(precision) for precision in LEVELS]

    def reliability(self) -> dict[str, Reliability]:
        """For each class that occurs: its scores, against how often they came true."""
        return {name: Reliability.of(*self._column(at)) for name, at in self._present}

    def roc_curves(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """False and true positive rates, for each class that some images have and some lack."""
        columns = {name: self._column(at) for name, at in self._present}
        return {name: Roc.of(*both).rates() for name, both in columns.items() if 0 in both[1]}

    @cached_property
    def subgroups(self) -> dict[str, Evaluation]:
        """The images of each value in the column `by`."""
        rows: dict[str, list[int]] = {}
        for row, value in enumerate(self.by[1] if self.by else ()):
            rows.setdefault(value, []).append(row)
        return {value: self.of_rows(np.array(rows[value])) for value in natural_order(rows)}

    def of_rows(self, rows: np.ndarray) -> Evaluation:
        """The evaluation of some of the images, by position."""
        source = self.source
        arrays = {name: getattr(self, name) for name in ("exits", "units", "unfamiliar", "unsure")}
        return Evaluation(
            self.labels,
            self.truth[rows],
            self.probabilities[rows],
            self.split,
            [self.files[row] for row in rows] if self.files else [],
            source=source and (lambda at: source(int(rows[at]))),
            tuned_on=self._tuned_on[rows],
            maybe_learned=self.maybe_learned,
            **{name: array[rows] for name, array in arrays.items() if array is not None},
        )

    def names_in(self, chosen: np.ndarray) -> list[str]:
        """For each row of bool [N, C], its classes with "|" between them."""
        return ["|".join(self.labels.names[at] for at in np.flatnonzero(row)) for row in chosen]

    def __getitem__(self, figure: str) -> Any:
        return self._figures[figure]

    def to_dict(self) -> dict[str, Any]:
        return dict(self._figures)

    def summary(self) -> dict[str, Any]:
        """The main score, with what it takes to judge it."""
        return {
            "images": self.images,
            self.score_name: self.score,
            "interval": _listed(self.estimate),
            "baseline": self.baseline,
        }

    @property
    def main(self) -> Evaluation:
        """The one to quote: cross-validation, unless these images are a test split."""
        return self.cross_validation if self.cross_validation and self.split != "test" else self

    @property
    def tuned_share(self) -> float:
        return float(self._tuned_on.mean())

    @property
    def warning(self) -> str | None:
        """Why the score leans high, if it does."""
        if self.split == "training":
            return "The model was trained on these images, so this score is too high."
        if self.maybe_learned:
            return "If the model was trained on these images, this score is too high."
        if self.split == CROSS_VALIDATION or self.tuned_share <= _MOST_TUNED_ON:
            return None
        some = f"{self._tuned_on.sum():,} of these are validation images. "
        return (
            f"{some * (not self._tuned_on.all())}Validation images help to choose the model, so "
            "this score leans high. A test split, or `train --folds 5`, gives a fair one."
        )

    def headline(self) -> str:
        """The score to quote, which images gave it, and whether it leans high."""
        main, other = self.main, self.cross_validation
        if isinstance(self.task, MultiLabel):
            count = sum(row["auroc"] is not None for row in main.per_class.values())
            details = [f"the mean covers {count} of {len(self.labels.names)} labels"]
        else:
            details = [f"balanced accuracy {main.balanced_accuracy:.1%}"]
            if main._figures.get("auroc") is not None:
                details.append(f"AUROC {main.auroc:.3f}")
        details.append(f"always guessing gets {self.task.format(main.baseline)}")
        sentences = ["; ".join([main._score_in_words(), *details]) + ".", main.warning]
        if main is not self:
            sentences.append(
                f"The {self.images:,} {self.split} images that tuned the model read "
                f"{self.task.format(self.score)}, which leans high."
            )
        elif other:
            sentences.append(f"{other._score_in_words()}.")
        return " ".join(filter(None, sentences))

    def remarks(self) -> list[str]:
        """What else a reader should know, a sentence or two each."""
        remarks = self.remarks_on_left_out()
        present = dict(self._present)
        if absent := [name for name in self.labels.names if name not in present]:
            remarks.append(f"Not scored, as none of these images has them: {some_of(absent)}.")
        if isinstance(self.task, MultiLabel) and self._tuned_on.any() and self._fitted_thresholds:
            remarks.append(
                "Some of these images chose the thresholds, so recall and precision are measured "
                + (
                    "with thresholds refitted without each fold."
                    if self._refits
                    else "on the rest."
                )
            )
        if self.exits is not None:
            shares = (f"{share:.0%} at exit {n}" for n, share in enumerate(self.exit_shares, 1))
            remarks.append(f"Answered: {', '.join(shares)}.")
        if self.unfamiliar is not None and self.unfamiliar.any():
            remarks.append(f"The model called {_count(self.unfamiliar)} unfamiliar.")
        if self.unsure is not None:
            sure = self["precision_when_sure"]
            rest = "" if sure is None else f", and right about {sure:.1%} of the rest"
            remarks.append(f"The model was unsure of {_count(self.unsure)}{rest}.")
        return remarks

    def remarks_on_left_out(self) -> list[str]:
        counts = {"missing or unreadable": self.left_out, "already learned": self.already_learned}
        parts = [f"{count:,} {why}" for why, count in counts.items() if count]
        return [f"Images left out: {', and '.join(parts)}."] if parts else []

    def tables(self) -> list[Table]:
        classes = {
            name: row | {"calibration_error": self.calibration_errors.get(name)}
            for name, row in self.per_class.items()
        }
        sensitivities = {
            name: {f"at_{float(level):.0%}_specificity": value for level, value in row.items()}
            for name, row in self._figures.get("sensitivity", {}).items()
        }
        answerable = {
            f"{row['precision']:.0%}": {
                "share_answerable": row["share"],
                "assured_share": row["assured_share"],
            }
            for row in self.answerable
        }
        return [
            Table("class", classes),
            Table("sensitivity for", sensitivities),
            Table("at precision", answerable),
            *([Table(self.by[0], self["by"]["groups"])] if self.by else []),
        ]

    def balance_advice(self, training_truth: np.ndarray | None = None) -> str | None:
        """A suggestion of `--balance`, if it would mend the poor recall of a rare class."""
        main, task = self.main, self.task
        prior = task.prior_logits(main.truth if training_truth is None else training_truth)
        even = task.activate(task.logits_of(main.probabilities) - prior)
        selected = (
            even >= DEFAULT_THRESHOLD if isinstance(task, MultiLabel) else task.selected(even)
        )
        gains: Counter[str] = Counter()
        for name, at in main._present:
            recall = main.per_class[name]["recall"]
            if recall is not None and recall < _POOR_RECALL:
                gains[name] = selected[main._marks[:, at] == 1, at].mean() - recall
        for name, gain in gains.most_common(1):
            if gain >= _RECALL_WORTH_GAINING:
                recall = main.per_class[name]["recall"]
                return (
                    f'The model finds only {recall:.0%} of the images of the rare class "{name}". '
                    f"With --balance it would find about {recall + gain:.0%}, and raise more false "
                    "alarms."
                )
        return None

    @cached_property
    def _figures(self) -> dict[str, Any]:
        figures = {"split": self.split, **self.summary(), "leans_high": self.warning is not None}
        figures |= {"left_out": self.left_out, "already_learned": self.already_learned}
        rows = self.per_class.values()
        if isinstance(self.task, MultiLabel):
            figures["labels_in_mean"] = sum(row["auroc"] is not None for row in rows)
            figures["mean_average_precision"] = _mean(row["average_precision"] for row in rows)
        else:
            figures["balanced_accuracy"] = _mean(row["recall"] for row in rows)
            figures |= self._two_class_figures() if len(self.labels.names) == 2 else {}
        for name in ("per_class", "calibration_error", "calibration_errors", "answerable"):
            figures[name] = getattr(self, name)
        if self.exits is not None:
            figures["exit_shares"] = (np.bincount(self.exits)[1:] / self.images).tolist()
        if self.unfamiliar is not None:
            figures["unfamiliar"] = int(self.unfamiliar.sum())
        if self.unsure is not None:
            figures["unsure"] = int(self.unsure.sum())
            figures["precision_when_sure"] = _mean(self._right[~self.unsure])
        if self.by:
            groups = {value: part.summary() for value, part in self.subgroups.items()}
            figures["by"] = {"column": self.by[0], "groups": groups}
        if self.cross_validation:
            figures["cross_validation"] = self.cross_validation.summary()
        return figures

    def _figure(self, name: str) -> Any:
        if name not in self._figures:
            raise AttributeError(f"This evaluation has no {name}: {', '.join(self._figures)}.")
        return self._figures[name]

    def _two_class_figures(self) -> dict[str, Any]:
        # Near 1, float32 ties scores that their log-odds still tell apart.
        odds = np.diff(self.task.logits_of(self.probabilities))
        sides = zip(self.labels.names, (-odds[:, 0], odds[:, 0]), self._marks.T, strict=True)
        return {
            "auroc": auroc(odds[:, 0], self._marks[:, 1]),
            "auroc_interval": _listed(Estimate.of_mean_auroc(odds, self._marks[:, 1:], self.units)),
            "sensitivity": {
                name: {str(level): sensitivity_at(level, scores, marks) for level in LEVELS}
                for name, scores, marks in sides
            },
        }

    def _label_figures(self, index: int) -> dict[str, Any]:
        scores, marks = self._column(index)
        area = Estimate.of_mean_auroc(scores[:, None], marks[:, None], self.units)
        selected, counted = self._selected[:, index], marks
        if index in self._fitted_thresholds and self._refits:
            selected = cross_fitted_selection(scores, marks, self.units)
        elif index in self._fitted_thresholds:
            counted = np.where(self._tuned_on, np.nan, marks)
        return {
            **_hit_rates(counted, selected),
            "images": int(np.sum(marks == 1)),
            "auroc": area and area.value,
            "auroc_interval": _listed(area),
            "average_precision": area and Roc.of(scores, marks).average_precision(),
            "threshold": (self.labels.thresholds or ())[index],
        }

    def _score_in_words(self) -> str:
        title, show = self.task.score_title, self.task.format
        where = {"all": "images", CROSS_VALIDATION: "images by cross-validation"}
        words = f"{title[0].upper()}{title[1:]} {show(self.score)} on {self.images:,} "
        words += where.get(self.split, f"{self.split} images")
        if interval := self.interval():
            words += f" (95% interval {show(interval[0])} to {show(interval[1])})"
        return words

    def _column(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self.probabilities[:, index], self._marks[:, index]

    @cached_property
    def _marks(self) -> np.ndarray:
        return self.task.marks(self.truth)

    @cached_property
    def _selected(self) -> np.ndarray:
        return self.task.selected(self.probabilities)

    @cached_property
    def _right(self) -> np.ndarray:
        return self.task.is_right(self.probabilities, self.truth)

    @cached_property
    def _present(self) -> list[tuple[str, int]]:
        """The name and index of each class that some image has."""
        occurs = (self._marks == 1).any(axis=0)
        return [(name, at) for at, name in enumerate(self.labels.names) if occurs[at]]

    @cached_property
    def _tuned_on(self) -> np.ndarray:
        default = np.full(self.images, self.split in ("validation", CROSS_VALIDATION))
        return default if self.tuned_on is None else self.tuned_on

    @cached_property
    def _fitted_thresholds(self) -> set[int]:
        return {
            at for at, cut in enumerate(self.labels.thresholds or ()) if cut != DEFAULT_THRESHOLD
        }

    @property
    def _refits(self) -> bool:
        """Whether too few images are left once those that chose the thresholds are set aside."""
        return self.tuned_share > 0.5


def _hit_rates(marks: np.ndarray, selected: np.ndarray) -> dict[str, Any]:
    hits, false_alarms = (int(selected[marks == side].sum()) for side in (1, 0))
    images = int(np.sum(marks == 1))
    return {
        "images": images,
        "recall": hits / images if images else None,
        "precision": hits / (hits + false_alarms) if hits + false_alarms else None,
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _listed(estimate: Estimate | None) -> list[float] | None:
    return None if estimate is None else list(estimate.interval())


def _count(flags: np.ndarray) -> str:
    return f"{flags.sum():,} of {len(flags):,} images ({flags.mean():.1%})"
