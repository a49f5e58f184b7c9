"""Choose validation images: stratified, seeded, and never parting copies or a group."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

# Fewer images than this say little about a class; it gets them once it can spare a fifth.
_WANTED_PER_CLASS = 3
_NO_LABEL = ""


def choose_held_out(
    labels: Sequence[tuple[str, ...]], ties: Iterable[Sequence[int]], seed: int, fraction: float
) -> list[int]:
    """The positions to hold out. Those in one of `ties` go together or not at all.

    Classes are served rarest first, as in iterative stratification, so this suits multi-label
    data and groups that span classes too.
    """
    units = _units(len(labels), ties)
    random.Random(seed).shuffle(units)
    contents = [Counter(name for i in unit for name in labels[i] or (_NO_LABEL,)) for unit in units]
    totals: Counter[str] = Counter()
    units_with = defaultdict(list)
    for index, content in enumerate(contents):
        totals.update(content)
        for name in content:
            units_with[name].append(index)
    largest = max(totals.values(), default=0)
    targets = {name: _target(total, largest, fraction) for name, total in totals.items()}
    held: Counter[str] = Counter()
    taken: set[int] = set()

    def can_spare(index: int) -> bool:
        """Whether every class keeps training images: half of them, unless more are asked for."""
        return index not in taken and all(
            held[name] + count <= max(totals[name] // 2, targets[name])
            for name, count in contents[index].items()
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

    for name in sorted(totals, key=lambda name: (totals[name], name)):
        for index in units_with[name]:
            if held[name] >= targets[name]:
                break
            if can_spare(index) and gain(index) > 0:
                take(index)
        # Every group may overshoot the target. The least bad one beats an unscored class.
        if targets[name] and not held[name]:
            spare = list(filter(can_spare, units_with[name]))
            if spare:
                take(max(spare, key=gain))
    return sorted(position for index in taken for position in units[index])


def _target(total: int, largest: int, fraction: float) -> int:
    # A class of two keeps both, unless no class is larger.
    least = max(min(_WANTED_PER_CLASS, total // 5), int(total >= min(3, largest)))
    return min(max(round(fraction * total), least), total - 1)


def _units(count: int, ties: Iterable[Sequence[int]]) -> list[list[int]]:
    """The sets of positions that ties connect, directly or through others."""
    # SciPy's import is slow, and only training needs it.
    from scipy.cluster.hierarchy import DisjointSet

    connected = DisjointSet(range(count))
    for first, *others in ties:
        for other in others:
            connected.merge(first, other)
    return [sorted(unit) for unit in connected.subsets()]
