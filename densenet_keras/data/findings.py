"""Find what would spoil training or its scores: clashing labels, leaks and thin classes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from densenet_keras.data import ties
from densenet_keras.data.examples import SPLITS, Example, Problem, some_of

_TINY_CLASS = 5
_LISTED_IN_FULL = 3
# The kinds of problem that can cost training an image.
LEAVING_OUT = ("missing", "unreadable", "conflicting_labels", "duplicate_leak", "group_leak")
LEARNED = ("learned", "learned_group")


class Finding(NamedTuple):
    row: int
    problem: Problem
    leaves_out: bool = True


def find_conflicts(examples: Sequence[Example], identical: np.ndarray) -> Iterator[Finding]:
    """Identical images with different labels. None is learned from; all can still be scored."""
    for copies in ties.shared(identical):
        for own, other, row in _disagreements(examples, copies):
            copy = "on another row it" if other.name == own.name else f"the identical {other.name}"
            message = (
                f"It is labelled {_labels(own)}, but {copy} is labelled {_labels(other)}. "
                "Training uses neither; keep the right one."
            )
            problem = Problem(own.name, "conflicting_labels", message)
            yield Finding(row, problem, own.split == "train")


def find_near_conflicts(
    examples: Sequence[Example], families: np.ndarray, gone: set[int]
) -> Iterator[Finding]:
    """Near copies with different labels. They stay, since what little differs may be the point."""
    for family in ties.shared(families):
        for own, other, row in islice(_disagreements(examples, sorted(set(family) - gone)), 1):
            message = (
                f"It is labelled {_labels(own)}, but its near copy {other.name} is labelled "
                f"{_labels(other)}. Both are used; check the labels."
            )
            yield Finding(row, Problem(own.name, "near_copy_labels", message), False)


def _disagreements(
    examples: Sequence[Example], rows: list[int]
) -> Iterator[tuple[Example, Example, int]]:
    with_labels = {frozenset(examples[row].labels): examples[row] for row in rows}
    for row in rows if len(with_labels) > 1 else ():
        own = examples[row]
        yield own, next(e for key, e in with_labels.items() if key != frozenset(own.labels)), row


def _labels(example: Example) -> str:
    return some_of(example.labels) or "with nothing"


def find_leaks(examples: Sequence[Example], sets: np.ndarray, kind: str) -> Iterator[Finding]:
    """Identical images or a group in several splits. They stay in the last, which is unseen."""
    for rows in ties.shared(sets):
        last = max((examples[row] for row in rows), key=_split_position)
        relation = "in one group with" if kind == "group_leak" else "identical to"
        yield from _kept_beside(last, examples, rows, kind, relation)


def find_near_leaks(
    examples: Sequence[Example], families: np.ndarray, gone: set[int]
) -> Iterator[Finding]:
    """Near copies in several splits. They stay in the last, while training can afford it.

    Frames of a few videos, dealt at random, would leave it nothing. So once a class has lost half
    of its training images, further families stay in training and leave the other splits.
    """
    usable = (e for row, e in enumerate(examples) if e.split == "train" and row not in gone)
    spare = Counter(label for example in usable for label in example.labels)
    spare = Counter({label: count // 2 for label, count in spare.items()})
    for family in sorted(ties.shared(families), key=len):
        rows = [row for row in family if row not in gone]
        members = sorted((examples[row] for row in rows), key=_split_position)
        if not rows or members[0].split == members[-1].split:
            continue
        cost = Counter(label for e in members if e.split == "train" for label in e.labels)
        if is_affordable := all(count <= spare[label] for label, count in cost.items()):
            spare.subtract(cost)
        kept = members[-1 if is_affordable else 0]
        yield from _kept_beside(kept, examples, rows, "near_copy_leak", "a near copy of")


def _split_position(example: Example) -> int:
    return SPLITS.index(example.split)


def _kept_beside(
    kept: Example, examples: Sequence[Example], rows: list[int], kind: str, relation: str
) -> Iterator[Finding]:
    for row in rows:
        own = examples[row]
        if own.split != kept.split:
            message = (
                f"It is {relation} {kept.name} in the {kept.split} split, so it is left out of "
                f"the {own.split} split."
            )
            yield Finding(row, Problem(own.name, kind, message))


def find_learned(
    examples: Sequence[Example], rows: Iterable[int], by_content: np.ndarray
) -> Iterator[Finding]:
    """Images that cannot be scored, since the model knows their answers."""
    for row in rows:
        if by_content[row]:
            kind, message = "learned", "The model has learned it or a copy, so it is not scored."
        else:
            kind = "learned_group"
            message = (
                "The model has learned images of its group, so it is not scored. If the ids only "
                "happen to agree, pass --group-column none."
            )
        yield Finding(row, Problem(examples[row].name, kind, message))


def find_weak_classes(training_counts: Mapping[str, int]) -> Iterator[Problem]:
    """Classes too small to learn, and ones that look like one class spelled two ways."""
    for name, count in training_counts.items():
        if count < _TINY_CLASS:
            message = (
                f'The class "{name}" has {count} training image{"s" * (count != 1)}. Add more, or '
                "merge it with another."
            )
            yield Problem(name, "tiny_class", message)
    names = list(training_counts)
    for positions in ties.shared(ties.numbered(name.casefold() for name in names)):
        alike = [names[index] for index in positions]
        message = f"{some_of(alike)} count as different classes. Spell them alike if they are one."
        yield Problem(alike[0], "similar_classes", message)


def summarise(problems: Iterable[Problem]) -> list[str]:
    """A line for each problem, or for a kind that repeats, one line with a count."""
    of_kind = defaultdict(list)
    for problem in problems:
        of_kind[problem.kind].append(f"{problem.file}: {problem.message}")
    lines = []
    for kind, found in of_kind.items():
        grouped = [f"{len(found):,} problems of the kind {kind}, such as {found[0]}"]
        lines += found if len(found) <= _LISTED_IN_FULL else grouped
    return lines
