"""Read class folders, with or without split folders around or inside them."""

import os
import re
from collections import defaultdict
from pathlib import Path

from densenet_keras.data.examples import (
    Example,
    Listing,
    Problem,
    class_name,
    some_of,
    split_named,
)
from densenet_keras.errors import InputError
from densenet_keras.images.listing import image_files

# The folders between the root and an image.
Folders = tuple[str, ...]
# The split and the class of the images in a folder, or None if it tells no class.
Meaning = tuple[str, str] | None

_LAYOUT = "Put the images in one folder for each class, or give a table of their labels."


def read_folder(root: Path) -> Listing:
    files_in: dict[Folders, list[str]] = defaultdict(list)
    for file in image_files(root):
        # Paths are cut as text, since pathlib would take most of the time on large sets.
        relative = file.removeprefix(str(root) + os.sep).split(os.sep)  # noqa: PTH206
        files_in[tuple(relative[:-1])].append(file)
    if not files_in:
        raise InputError(f"There are no images in {root}. Check the path.")

    listing = Listing(str(root), [])
    skipped = _wrapper_depth(list(files_in))
    meanings = _meanings(root, [folders[skipped:] for folders in files_in])
    for (folders, files), meaning in zip(files_in.items(), meanings, strict=True):
        if meaning is None:
            message = (
                f"This is not a class folder, so the images in it ({len(files)}) are left out."
            )
            listing.problems.append(Problem(str(root.joinpath(*folders)), "unlabelled", message))
            continue
        split, labels = meaning[0], (class_name(meaning[1]),)
        for file in files:
            key = "/".join((*folders[skipped:], file.rpartition(os.sep)[2]))
            listing.examples.append(Example(file, key, file, labels, split))
    if not listing.examples:
        raise InputError(f"{root} has images, but no class folders. {_LAYOUT}")
    return listing


def _wrapper_depth(paths: list[Folders]) -> int:
    """How many lone folders, such as an archive's top one, wrap the ones that mean something."""
    depth = 0
    while len({path[: depth + 1] for path in paths}) == 1 and len(paths[0]) > depth + 1:
        if any(len(path) == depth + 1 for path in paths):
            break
        depth += 1
    return depth


def _split_in(folder: str) -> str | None:
    """The split that a word of a folder's name stands for, as in "seg_train" or "Test2"."""
    splits = {split_named(word) for word in re.split(r"[\W\d_]+", folder)} - {None}
    return splits.pop() if len(splits) == 1 else None


def _meanings(root: Path, paths: list[Folders]) -> list[Meaning]:
    inside: dict[str, set[str]] = defaultdict(set)
    for path in filter(None, paths):
        inside[path[0]].update(path[1:2])
    if _has_split_folders(root, inside):
        return _meanings_under_splits(paths, inside)
    if all(len(path) > 1 and split_named(path[1]) for path in paths if path):
        return [(split_named(path[1]) or "train", path[0]) if path else None for path in paths]
    return [("train", path[0]) if path else None for path in paths]


def _has_split_folders(root: Path, inside: dict[str, set[str]]) -> bool:
    """Tell train/cat beside test/cat from a class of vehicles that is called "train"."""
    named = [top for top in inside if _split_in(top)]
    nested = [top for top in named if inside[top]]
    others = [top for top in inside if top not in named and inside[top]]
    if len(named) == len(inside) > 1 and not nested and all(map(split_named, named)):
        raise InputError(f"{some_of(named)} in {root} have no class folders. {_LAYOUT}")
    if len(nested) != 1:
        return len({_split_in(top) for top in nested}) > 1
    alike = [top for top in others if inside[top] & inside[nested[0]]]
    if alike:
        raise InputError(
            f'In {root}, "{nested[0]}" may be a split or a class, since {some_of(alike)} holds '
            'folders of the same names. Call the splits "train", "val" and "test", or rename the '
            "class."
        )
    return not others and (len(inside[nested[0]]) > 1 or len(named) == len(inside))


def _meanings_under_splits(paths: list[Folders], inside: dict[str, set[str]]) -> list[Meaning]:
    # A split's lone folder is a class if another split has it among several, or else a wrapper.
    classes = {name for names in inside.values() if len(names) > 1 for name in names}

    def meaning(path: Folders) -> Meaning:
        split = _split_in(path[0]) if len(path) > 1 else None
        if split is None:
            return None
        is_wrapped = len(inside[path[0]]) == 1 and path[1] not in classes and len(path) > 2
        return split, path[2 if is_wrapped else 1]

    return [meaning(path) for path in paths]
