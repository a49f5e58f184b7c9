"""Choose validation images and folds: stratified, seeded, and never parting a unit.

A unit is a set of images that a group or a near copy ties together. `units` numbers them.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from densenet_keras.errors import InputError

# Fewer images than this say little about a class; it gets them once it can spare a fifth.
_WANTED_PER_CLASS = 3
_NO_LABEL = ""

type Labels = Sequence[tuple[str, ...]]


class _Units:
    """The units in a seeded order, and the classes in each."""

    def __init__(self, labels: Labels, units: np.ndarray, seed: int) -> None:
        members = defaultdict(list)
        for position, unit in enumerate(units.tolist()):
            members[unit].append(position)
        self.members = list(members.values())
        random.Random(seed).shuffle(self.members)
        self.contents = [
            Counter(name for i in unit for name in labels[i] or (_NO_LABEL,))
            for unit in self.members
        ]
        self.totals: Counter[str] = Counter()
        self.having = defaultdict(list)
        for index, content in enumerate(self.contents):
            self.totals.update(content)
            for name in content:
                self.having[name].append(index)
        self.rarest_first = sorted(self.totals, key=lambda name: (self.totals[name], name))

    def touching(self, marked: np.ndarray | None) -> set[int]:
        positions = set() if marked is None else set(np.flatnonzero(marked).tolist())
        return {index for index, unit in enumerate(self.members) if not positions.isdisjoint(unit)}


def choose_held_out(
    labels: Labels,
    units: np.ndarray,
    seed: int,
    fraction: float = 0.1,
    learned: np.ndarray | None = None,
    validated: np.ndarray | None = None,
) -> list[int]:
    """The positions to hold out: those `validated` before, and enough others, but none `learned`.

    Classes are served rarest first, as in iterative stratification, so this suits multi-label
    data and groups that span classes too.
    """
    all_units = _Units(labels, units, seed)
    contents, totals = all_units.contents, all_units.totals
    largest = max(totals.values(), default=0)
    targets = {name: _target(total, largest, fraction) for name, total in totals.items()}
    barred = all_units.touching(learned)
    held: Counter[str] = Counter()
    taken: set[int] = set()

    def can_spare(index: int) -> bool:
        """Whether every class keeps training images: half of them, unless more are asked for."""
        return (
            index not in taken
            and index not in barred
            and all(
                held[name] + count <= max(totals[name] // 2, targets[name])
                for name, count in contents[index].items()
            )
        )

    def gain(index: int) -> float:
        """How much nearer the unit brings its classes to their targets, in relative terms."""
        return sum(
            (abs(targets[name] - held[name]) - abs(targets[name] - held[name] - count))
            / max(targets[name], 1)
            for name, count in contents[index].items()
        )

    def take(index: int) -> None:
        taken.add(index)
        held.update(contents[index])

    for index in filter(can_spare, sorted(all_units.touching(validated))):
        take(index)
    if barred:  # New images were added to be learned, so validation takes half of them at most.
        for name, having in all_units.having.items():
            new = sum(contents[i][name] for i in having if i not in barred and i not in taken)
            targets[name] = min(targets[name], max(held[name] + new // 2, 1))

    for name in all_units.rarest_first:
        for index in all_units.having[name]:
            if held[name] >= targets[name]:
                break
            if can_spare(index) and gain(index) > 0:
                take(index)
        # Every group may overshoot the target. The least bad one beats an unscored class.
        if targets[name] and not held[name]:
            spare = list(filter(can_spare, all_units.having[name]))
            if spare:
                take(max(spare, key=gain))
    return sorted(position for index in taken for position in all_units.members[index])


def _target(total: int, largest: int, fraction: float) -> int:
    # A class of two keeps both, unless no class is larger.
    least = max(min(_WANTED_PER_CLASS, total // 5), int(total >= min(3, largest)))
    return min(max(round(fraction * total), least), total - 1)


def choose_folds(labels: Labels, units: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Each image's fold. A unit joins the fold that has least of the unit's rarest class."""
    all_units = _Units(labels, units, seed)
    if not 2 <= k <= len(all_units.members):
        raise InputError(
            f"The images cannot be divided into {k} folds: they form {len(all_units.members):,} "
            "independent sets, since groups and copies stay together. Give from 2 to that many."
        )
    folds, sizes = np.full(len(labels), -1), np.zeros(k, int)
    counts = {name: np.zeros(k, int) for name in all_units.totals}
    for name in all_units.rarest_first:
        for index in sorted(all_units.having[name], key=lambda i: -len(all_units.members[i])):
            members = all_units.members[index]
            if folds[members[0]] < 0:
                folds[members] = fold = np.lexsort((sizes, counts[name]))[0]
                sizes[fold] += len(members)
                for label, count in all_units.contents[index].items():
                    counts[label][fold] += count
    return folds
