"""Spending less on easy images: a model with several exits, and the plans for using them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import keras

from densenet_keras.errors import InputError
from densenet_keras.models import Classifier


def require_affordable(budget: float | None, least: float) -> None:
    if budget is not None and not least <= budget <= 1:
        raise InputError(
            f"A budget is a share of the plain model's multiply-adds, and its first exit takes "
            f"{least:.3f} of them. Give one between that and 1, not {budget}."
        )


@dataclass(frozen=True)
class ExitPlan:
    """The confidence that each exit but the last asks for, and what that did in validation."""

    thresholds: tuple[float, ...]
    # The mean multiply-adds, as a share of the plain model's.
    cost: float
    # Accuracy, or mean AUROC.
    score: float
    keeps_accuracy: bool


@dataclass(frozen=True, repr=False)
class Cascade:
    """A model whose easy images leave early. `predict`, `evaluate` and `export` take one."""

    classifier: Classifier
    # The multiply-adds of an image that leaves at each exit.
    costs: tuple[int, ...]
    # Cheapest first. The last is the plain model.
    plans: Sequence[ExitPlan]
    # The most that an image may cost on average, as a share of the plain model's multiply-adds.
    # With none, it costs as little as keeps the accuracy.
    budget: float | None = None

    def __post_init__(self) -> None:
        require_affordable(self.budget, self.plans[0].cost)

    @property
    def model(self) -> keras.Model:
        """The Keras model, which has an output for each exit."""
        return self.classifier.network

    def with_budget(self, budget: float | None) -> Cascade:
        return replace(self, budget=budget)

    @property
    def plan(self) -> ExitPlan:
        if self.budget is None:
            return next(plan for plan in self.plans if plan.keeps_accuracy)
        return next(plan for plan in reversed(self.plans) if plan.cost <= self.budget)

    @property
    def thresholds(self) -> tuple[float, ...]:
        return self.plan.thresholds

    def __repr__(self) -> str:
        return f"<Cascade {self.model.name}: {self.plan.cost:.0%} of the multiply-adds>"
