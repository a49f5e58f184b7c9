"""Judging an epoch by the logits of the validation images."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from densenet_keras.evaluation import Evaluation
from densenet_keras.evaluation.calibration import fit_temperature, log_loss
from densenet_keras.models.anatomy import activate
from densenet_keras.spec import LabelSpec


@dataclass(frozen=True)
class Validation:
    labels: LabelSpec
    truth: np.ndarray

    def __len__(self) -> int:
        return len(self.truth)

    def figures(self, logits: np.ndarray) -> dict[str, float]:
        """The loss is taken after calibration, so that it ranks epochs by what they know.

        On a few hundred images it is also far steadier than accuracy.
        """
        if not len(self):
            return {}
        temperature = fit_temperature(logits, self.truth)
        result = Evaluation(self.labels, self.truth, np.asarray(activate(logits, self.labels)))
        score = {} if result.score is None else {f"val_{result.score_name}": result.score}
        loss = log_loss(logits / temperature, self.truth)
        return {"val_loss": loss, **score, "temperature": temperature}


def describe(record: dict[str, Any]) -> str:
    formats = {
        "loss": "loss {:.3f}",
        "val_loss": "validation loss {:.3f}",
        "val_accuracy": "validation accuracy {:.1%}",
        "val_mean_auroc": "validation AUROC {:.3f}",
        "seconds": "{:.0f} s",
    }
    return ", ".join(text.format(record[name]) for name, text in formats.items() if name in record)
