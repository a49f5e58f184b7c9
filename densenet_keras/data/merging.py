"""Put several listings together as one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from densenet_keras.data.examples import (
    Example,
    Listing,
    Problem,
    natural_order,
    some_of,
    split_named,
)
from densenet_keras.data.paths import counted
from densenet_keras.data.tables.tags import usual_spellings
from densenet_keras.errors import InputError


def merge_splits(parts: Mapping[str, Listing]) -> Listing:
    """Listings that each hold one split, by the split's name."""
    moved = []
    for name, part in parts.items():
        split = split_named(name)
        if split is None or any(example.split != "train" for example in part.examples):
            raise InputError(
                f'The keys must be "train", "validation" or "test", each with data that has no '
                f"splits of its own; {part.source}, among {some_of(parts)}, does not fit."
            )
        examples = [
            _renamed(example, split)._replace(key=f"{split}/{example.key}", split=split)
            for example in part.examples
        ]
        moved.append(replace(part, source=f"{split}: {part.source}", examples=examples))
    return replace(_joined(moved), splits_from="the keys of the dict")


def merge_sources(parts: Sequence[Listing]) -> Listing:
    """Merge by class name. Each image keeps its split, and equal group ids are one group."""
    if len(parts) == 1:
        return parts[0]
    spelling = usual_spellings(name for part in parts for name in _classes(part))
    every_class = set(spelling.values())
    notes = [f'"{own}" is read as "{usual}".' for own, usual in spelling.items() if own != usual]
    if any(part.multi_label for part in parts):
        parts = [part if part.multi_label else _without_blanks(part) for part in parts]
    keys: set[str] = set()
    files: set[tuple[str, tuple[str, ...], str]] = set()
    fitted = []
    for number, part in enumerate(parts, start=1):
        own = [spelling[name] for name in _classes(part)]
        # A table of 0/1 columns says nothing of a label that it has no column for.
        has_columns = part.multi_label and part.class_names
        unknown = tuple(natural_order(every_class - set(own))) if has_columns else ()
        if unknown:
            notes.append(
                f"{part.source} has no column for {some_of(unknown)}, so its images neither teach "
                "nor test that."
            )
        examples = []
        for example in part.examples:
            example = _renamed(example, f"source {number}")._replace(
                key=f"{number}/{example.key}" if example.key in keys else example.key,
                labels=tuple(sorted({spelling[name] for name in example.labels})),
                ignored=(*(spelling.get(name, name) for name in example.ignored), *unknown),
            )
            if _identity(example) not in files:
                examples.append(example)
        if repeated := len(part.examples) - len(examples):
            notes.append(f"{part.source} repeats {counted(repeated, 'file')}; each counts once.")
        keys.update(example.key for example in examples)
        files.update(map(_identity, examples))
        fitted.append(replace(part, examples=examples, class_names=part.class_names and own))
    merged = _joined(fitted)
    merged.notes += notes
    return merged


def _without_blanks(part: Listing) -> Listing:
    """In single-label data a blank is unknown; it must not come to mean "none of them"."""
    blank = [example.name for example in part.examples if not example.labels]
    problems = [Problem(name, "unlabelled", "It has no label, and is left out.") for name in blank]
    labelled = [example for example in part.examples if example.labels]
    return replace(part, examples=labelled, problems=part.problems + problems)


def _classes(part: Listing) -> list[str]:
    return part.class_names or natural_order(name for e in part.examples for name in e.labels)


def _identity(example: Example) -> tuple[str, tuple[str, ...], str]:
    is_file = isinstance(example.image, str)
    place = os.path.abspath(example.name) if is_file else example.name  # noqa: PTH100
    return place, example.labels, example.split


def _renamed(example: Example, prefix: str) -> Example:
    """Images in memory are named by position, which repeats from one source to the next."""
    is_file = isinstance(example.image, str)
    return example if is_file else example._replace(name=f"{prefix} {example.name}")


def _joined(parts: Sequence[Listing]) -> Listing:
    def origin(field: str) -> str | None:
        texts = {part.source: getattr(part, field) for part in parts}
        if len(set(texts.values())) == 1:
            return texts[parts[0].source]
        return "; ".join(f"{text or 'none'} for {source}" for source, text in texts.items())

    merged = Listing(
        ", ".join(part.source for part in parts),
        [],
        multi_label=any(part.multi_label for part in parts),
        labels_from=origin("labels_from") or "",
        splits_from=origin("splits_from"),
        groups_from=origin("groups_from"),
        has_columns=any(part.has_columns for part in parts),
    )
    for part in parts:
        merged.problems += part.problems
        merged.notes += [note for note in part.notes if note not in merged.notes]
        merged.examples += part.examples
    if any(part.class_names for part in parts):
        ordered = sorted(parts, key=lambda part: not part.class_names)
        merged.class_names = list(dict.fromkeys(name for p in ordered for name in _classes(p)))
    return merged
