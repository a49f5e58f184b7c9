"""Find what would spoil training or its scores: clashing labels, leaks and thin classes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from densenet_keras.data.examples import SPLITS, Example, Problem, some_of

_TINY_CLASS = 5
# The kinds of problem that can cost training an image.
LEAVING_OUT = ("missing", "unreadable", "conflicting_labels", "duplicate_leak", "group_leak")

# The row of an example, its problem, and whether it must be left out.
Finding = tuple[int, Problem, bool]


def sharing(values: Iterable[tuple[int, Hashable]]) -> Iterator[list[int]]:
    """The sets of two or more rows that have the same value, other than None."""
    rows_of = defaultdict(list)
    for row, value in values:
        if value is not None:
            rows_of[value].append(row)
    return (rows for rows in rows_of.values() if len(rows) > 1)


def compare(examples: Sequence[Example], fingerprints: Mapping[int, bytes]) -> Iterator[Finding]:
    """Compare the images that have been decoded, with each other and by group."""
    rows = sorted(fingerprints)
    for copies in sharing((row, fingerprints[row]) for row in rows):
        yield from _conflicts(examples, copies)
        yield from _leaks(examples, copies, "duplicate_leak")
    for members in sharing((row, examples[row].group) for row in rows):
        yield from _leaks(examples, members, "group_leak")


def _conflicts(examples: Sequence[Example], copies: list[int]) -> Iterator[Finding]:
    """Identical images with different labels. None is learned from; all can still be scored."""
    with_labels = {frozenset(examples[row].labels): examples[row] for row in copies}
    for row in copies if len(with_labels) > 1 else ():
        own = examples[row]
        other = next(e for labels, e in with_labels.items() if labels != frozenset(own.labels))
        copy = "on another row it" if other.name == own.name else f"the identical {other.name}"
        message = (
            f"It is labelled {some_of(own.labels) or 'with nothing'}, but {copy} is labelled "
            f"{some_of(other.labels) or 'with nothing'}. Training uses neither; keep the right one."
        )
        yield row, Problem(own.name, "conflicting_labels", message), own.split == "train"


def _leaks(examples: Sequence[Example], rows: list[int], kind: str) -> Iterator[Finding]:
    """Copies or a group in several splits. They stay in the last one, so that it is unseen."""
    last = max((examples[row] for row in rows), key=lambda example: SPLITS.index(example.split))
    relation = f'in group "{last.group}" with' if kind == "group_leak" else "identical to"
    for row in rows:
        own = examples[row]
        if own.split != last.split:
            message = (
                f"It is {relation} {last.name} in the {last.split} split, so it is left out of "
                f"the {own.split} split."
            )
            yield row, Problem(own.name, kind, message), True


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
    for positions in sharing((index, name.casefold()) for index, name in enumerate(names)):
        alike = [names[index] for index in positions]
        message = f"{some_of(alike)} count as different classes. Spell them alike if they are one."
        yield Problem(alike[0], "similar_classes", message)
