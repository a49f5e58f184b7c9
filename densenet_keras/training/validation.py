"""Judging one stage of training by the logits of the validation images."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from densenet_keras.evaluation.calibration import fit_temperature
from densenet_keras.task import Task

type Record = dict[str, Any]


@dataclass(frozen=True)
class Validation:
    task: Task
    rows: np.ndarray
    truth: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def figures(self, logits: np.ndarray) -> dict[str, float]:
        """The loss is taken at the best temperature, so that overconfidence does not count.

        On a few hundred images it is also far steadier than accuracy.
        """
        if not len(self):
            return {}
        temperature = fit_temperature(logits, self.truth)
        figures = {"val_loss": self.task.log_loss(logits / temperature, self.truth)}
        if (score := self.task.score(self.task.activate(logits), self.truth)) is not None:
            figures[f"val_{self.task.score_name}"] = score
        return figures | {"temperature": temperature}

    def shows_worse(self, logits: np.ndarray, earlier: np.ndarray) -> bool:
        """Whether the loss is above an earlier stage's by more than a standard error.

        Later stages are usually better, so a difference within the noise does not undo them.
        """
        if not len(self):
            return False
        rise = self._losses(logits) - self._losses(earlier)
        return bool(rise.mean() > rise.std() / np.sqrt(len(rise)))

    def _losses(self, logits: np.ndarray) -> np.ndarray:
        scaled = logits / fit_temperature(logits, self.truth)
        losses = self.task.cross_entropies(scaled, self.task.marks(self.truth))
        return np.nansum(losses.reshape(len(self), -1), axis=1)


def describe(record: Record) -> str:
    formats = {
        "loss": "loss {:.3f}",
        "val_loss": "validation loss {:.3f}",
        "val_accuracy": "validation accuracy {:.1%}",
        "val_mean_auroc": "validation AUROC {:.3f}",
        "seconds": "{:.0f} s",
    }
    return ", ".join(text.format(record[name]) for name, text in formats.items() if name in record)
