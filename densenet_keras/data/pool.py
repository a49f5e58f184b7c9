"""Photos with no labels to learn from, without any that would give away a scored image."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from densenet_keras.data import findings, ties
from densenet_keras.data.decoding import CacheDir, Decoded, Workers
from densenet_keras.data.examples import Example, Problem
from densenet_keras.data.inspection import Inspection, from_first_worker
from densenet_keras.data.near_copies import find_originals, original_name
from densenet_keras.data.near_copies.hashes import hashes_of
from densenet_keras.data.options import DataOptions
from densenet_keras.data.sources.folders import read_unlabelled
from densenet_keras.data.split import FACTS, Split
from densenet_keras.errors import InputError
from densenet_keras.progress import remark

type Folder = str | os.PathLike[str]


def list_pool(folders: Sequence[Folder], options: DataOptions) -> list[Example]:
    examples = []
    for folder in folders:
        if not (found := read_unlabelled(Path(folder).expanduser(), options)):
            raise InputError(f"There are no photos in {folder}. Check the path of --unlabelled.")
        examples += found
    return examples


def check_pool(
    examples: Sequence[Example],
    labelled: Inspection,
    scored: Sequence[Example],
    cache_dir: CacheDir,
    workers: Workers | None,
) -> Split:
    """Decode the pool as the labelled images were, and say what is left out of it."""
    known = labelled.decoded
    decoded = Decoded(examples, known.image, known.has_pixels, cache_dir, workers)
    if 2 * len(decoded.errors) > len(examples):
        row, message = min(decoded.errors.items())
        raise InputError(
            f"{len(decoded.errors)} of the {len(examples)} unlabelled images cannot be used, so "
            f"the path or the format is probably wrong. For one, {examples[row].name}: {message}"
        )
    originals = from_first_worker(_originals(examples, decoded, labelled), workers)
    first = ties.numbered(decoded.pictures.tolist())
    groups = {example.group for example in scored} - {None}

    def problem_of(row: int) -> tuple[str, str] | None:
        if row in decoded.errors:
            return "unreadable", decoded.errors[row]
        if originals[row] >= 0:
            return (
                "labelled_copy",
                f"It repeats the labelled image {labelled.examples[originals[row]].name}.",
            )
        if examples[row].group in groups:
            return "group_leak", "It is in one group with validation or test images."
        if first[row] != row:
            return "repeated", f"It is identical to {examples[first[row]].name}."
        return None

    found = [problem_of(row) for row in range(len(examples))]
    rows = np.flatnonzero([problem is None for problem in found])
    problems = [Problem(e.name, *one) for e, one in zip(examples, found, strict=True) if one]
    for line in findings.summarise(problems):
        remark(line)
    remark(f"{len(rows):,} unlabelled images can be used, and {len(problems):,} are left out.")

    facts = np.zeros(len(rows), FACTS)
    facts["row"], facts["unit"] = rows, len(labelled.examples) + rows
    # Hashes of look-alikes would match new images, and the pool is taken to be like the rest.
    if (labelled.compared & ~labelled.families.look_alikes).mean() > 0.9:
        facts["look"] = hashes_of(decoded.thumbnails, rows)
    return Split([examples[row] for row in rows.tolist()], (), True, facts, decoded)


def _originals(examples: Sequence[Example], decoded: Decoded, labelled: Inspection) -> np.ndarray:
    """For each image, the labelled row that it copies, or -1."""
    originals = np.full(len(examples), -1)
    if len(rows := np.flatnonzero(labelled.compared)):
        thumbnails = labelled.decoded.thumbnails
        originals = find_originals(
            labelled.families, thumbnails, rows, decoded.thumbnails, len(examples)
        )
    by_picture = {picture: row for row, picture in enumerate(labelled.decoded.pictures.tolist())}
    by_name = {name: row for row, e in enumerate(labelled.examples) if (name := original_name(e))}
    for row, (example, picture) in enumerate(zip(examples, decoded.pictures.tolist(), strict=True)):
        named = by_name.get(original_name(example) or "", originals[row])
        originals[row] = by_picture.get(picture, named)
    return originals
