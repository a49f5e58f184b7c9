"""Set aside the pictures that go with a photo and are not one: masks, and our own heat maps."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from densenet_keras.data.names import is_for_masks, is_for_photos, shape_of
from densenet_keras.data.paths import Tree, counted, folder_of, stem_of
from densenet_keras.errors import ImageError
from densenet_keras.images import read_pixels
from densenet_keras.images.listing import is_heat_map

_MASK_WORD = "mask|seg|segmentation|trimap|annotation|anno|label|gt|groundtruth|ground_truth"
_MASK_AFFIX = re.compile(rf"(?i)[-_. ]({_MASK_WORD})s?([-_ ]?\d+)?$|^({_MASK_WORD})[-_ ]")
_MASKS_OPENED = 5


class Sorted(NamedTuple):
    photos: list[str]
    notes: list[str]
    # Files among `photos` that are named as masks are, but do not look like them.
    doubtful: list[str]


def set_aside(tree: Tree, files: Sequence[str]) -> Sorted:
    heat_maps = [*filter(is_heat_map, files)]
    masks = _named_after_a_neighbour(files) + _in_mask_folders(files)
    sample = masks[:: len(masks) // _MASKS_OPENED + 1]
    are_flat = 2 * sum(_is_flat(tree.full(file)) for file in sample) > len(sample)
    aside = {"heat map": heat_maps, "mask": list(dict.fromkeys(masks)) if are_flat else []}
    notes = [
        f"Left out: {counted(len(own), kind)}, such as {own[0]}."
        for kind, own in aside.items()
        if own
    ]
    gone = {file for own in aside.values() for file in own}
    return Sorted([file for file in files if file not in gone], notes, [] if are_flat else masks)


def _named_after_a_neighbour(files: Sequence[str]) -> list[str]:
    """Such as 7_mask.png beside 7.jpg."""
    stems = {stem for stem in set(map(stem_of, files)) if _MASK_AFFIX.search(stem)}
    affixed = [file for file in files if stem_of(file) in stems] if stems else []
    present = {(folder_of(file), stem_of(file)) for file in files} if affixed else set()
    return [file for file in affixed if (folder_of(file), _bare(file)) in present]


def _in_mask_folders(files: Sequence[str]) -> list[str]:
    """Such as masks/7.png beside images/7.jpg or 7.jpg, but not mask/7.jpg beside no_mask/7.jpg."""
    inside = defaultdict(list)
    for file in files:
        inside[folder_of(file)].append(file)
    masks: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for folder, own in inside.items():
        if (depth := _depth_of_masks(shape_of(folder))) is not None:
            masks[tuple(folder.split("/")[:depth])] += own
    stems: dict[tuple[str, ...], set[str]] = {parent: set() for parent in masks}
    for folder, own in inside.items() if masks else ():
        path = tuple(filter(None, folder.split("/")))
        parents = [path, *(path[:i] for i, name in enumerate(path) if is_for_photos(name))]
        for parent in filter(stems.__contains__, parents):
            stems[parent].update(map(stem_of, own))
    return [
        file
        for parent, own in masks.items()
        if 2 * sum(_bare(file) in stems[parent] for file in own) > len(own)
        for file in own
    ]


@lru_cache(4096)
def _depth_of_masks(folder: str) -> int | None:
    return next((i for i, name in enumerate(folder.split("/")) if is_for_masks(name)), None)


def _bare(file: str) -> str:
    return _MASK_AFFIX.sub("", stem_of(file))


def _is_flat(file: str) -> bool:
    """Whether a few shades cover nearly all of a picture."""
    try:
        counts = np.bincount(read_pixels(file)[..., 1].ravel())
    except ImageError:
        return False
    return bool(np.sort(counts)[-8:].sum() >= 0.9 * counts.sum())
