"""What a finished training hands back, and what it writes beside the model."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras

from densenet_keras.data import Splits
from densenet_keras.evaluation import Evaluation
from densenet_keras.evaluation.scoring import score
from densenet_keras.inference import open_predictor
from densenet_keras.progress import remark
from densenet_keras.report import write_report
from densenet_keras.runs.folder import RunFolder
from densenet_keras.runs.options import Options
from densenet_keras.training.procedure import Outcome

if TYPE_CHECKING:
    import pandas as pd

# With fewer validation images than this and no test split, the headline is cross-validated.
_FEWEST_FOR_HEADLINE = 300


@dataclass(frozen=True, repr=False)
class Run:
    """A finished training."""

    model: keras.Model
    # The figures of each stage and epoch, in order.
    history: list[dict[str, Any]]
    # The epoch whose weights were kept; 0 if only the head was trained.
    best_epoch: int
    # Of the test images, or else of the validation images.
    evaluation: Evaluation
    # What settings.json holds.
    settings: dict[str, Any]
    folder: Path | None
    # The images as they were checked and divided.
    splits: Splits

    def __repr__(self) -> str:
        return f"<Run: {self.evaluation.headline()}>"

    def _repr_html_(self) -> str:
        return self.to_pandas().to_html(index=False, na_rep="") + self.evaluation._repr_html_()

    def to_pandas(self) -> "pd.DataFrame":
        """The history, with a row for each stage and epoch."""
        import pandas as pd

        return pd.DataFrame(self.history)


def final_evaluation(outcome: Outcome, splits: Splits) -> Evaluation:
    spec, split = outcome.classifier.spec, splits.validation
    if len(split) and not len(splits.test):
        truth = split.labels_by(spec.labels.names)
        return Evaluation(
            spec.labels,
            truth,
            outcome.probabilities,
            "validation",
            split.names,
            source=split.source,
            units=split.units,
        )
    name, split = ("test", splits.test) if len(splits.test) else ("training", splits.train)
    # Kept pixels can be fed again as they are, unless that would crop them twice.
    pixels = None if spec.image.crop else (split.pixels([row])[0] for row in range(len(split)))
    return score(open_predictor(outcome.classifier), split, name, pixels)


def stand_in_for_validation(outcome: Outcome, splits: Splits) -> Evaluation | None:
    """A few validation images, which also chose the epoch, make a poor headline."""
    unseen, few = outcome.unseen, len(splits.validation) < _FEWEST_FOR_HEADLINE
    # Frozen features say nothing of what teaching gained.
    if len(splits.test) or not few or not unseen or outcome.teaching:
        return None
    if outcome.kept["epoch"]:
        outcome.notes.append(
            "The cross-validated score is that of a head on the network before the epochs, which "
            "usually add a little. --folds cross-validates the whole training."
        )
        remark(outcome.notes[-1])
    return unseen


def write_results(
    folder: RunFolder, outcome: Outcome, run: Run, options: Options, seconds: float
) -> None:
    result, splits, unseen = run.evaluation, run.splits, outcome.unseen
    truth = splits.train.labels_by(result.labels.names)
    if not options.balance and (advice := result.balance_advice(truth)):
        remark(advice)
    if not folder.path:
        return
    extras = {"best_epoch": run.best_epoch, "seconds": round(seconds, 1)}
    taught = {"teaching": outcome.teaching._asdict()} if outcome.teaching else {}
    folder.write_json("metrics.json", result.to_dict() | extras | taught)
    parts = {"train": splits.train, "validation": splits.validation, "test": splits.test}
    with folder.writing("report.html") as file:
        write_report(
            result,
            file,
            outcome.classifier,
            problems=splits.problems,
            history=run.history,
            best=outcome.kept,
            settings=run.settings,
            model_name=str(folder.path),
            reading=splits.reading,
            class_counts={
                name: Counter(label for example in split.examples for label in example.labels)
                for name, split in parts.items()
            },
            notes=outcome.notes,
            unseen_training=result.cross_validation or unseen,
            teaching=outcome.teaching,
        )
