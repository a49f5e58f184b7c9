"""Find the file, or the folder of files, that a cell names."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from densenet_keras.data.examples import natural_order, some_of
from densenet_keras.data.names import (
    folded,
    is_for_masks,
    is_for_photos,
    is_storage,
    split_in,
    splits_in,
)
from densenet_keras.data.paths import Tree, folder_of, stem_of
from densenet_keras.data.tables.sheets import has_image_suffix
from densenet_keras.errors import InputError

# The paths that a cell may mean. Rows that name the same thing share one tuple.
type Matches = tuple[str, ...]

_ABSOLUTE = re.compile(r"[A-Za-z][\w+]*:[/\\]|[/\\]")
_ROWS_SAMPLED = 200
_COPIES_COMPARED = 20


class ImageFinder:
    """Looks for a path as written, or else below the root in any letter case and extension."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._root_name = folded(tree.root.resolve().name)
        # The folders that the last path had above the root. The next will have them too.
        self._above = ""

    def as_written(self, cell: str, base: str = "") -> Matches:
        """Needs no walk through the tree. `base` is the table's own folder below the root."""
        path = cell.replace("\\", "/")
        beside = [f"{base}/{path.removeprefix('./')}"] if base else []
        if self._above and path.startswith(self._above):
            beside.append(path.removeprefix(self._above))
        for candidate in (*beside, path):
            if self._exists(candidate):
                return (candidate,)
        for rest in self._from_above(path):
            if self._exists(rest):
                above = path.removesuffix(rest)
                self._above = "" if Path(self.tree.full(above)).is_dir() else above
                return (rest,)
        return ()

    def _exists(self, path: str) -> bool:
        return os.path.isfile(self.tree.full(path))  # noqa: PTH113

    def files(self, cell: str) -> Matches:
        return self._look_up(self._files, cell)

    def folders(self, cell: str) -> Matches:
        return self._look_up(self._folders, cell)

    @cached_property
    def images_in(self) -> dict[str, list[str]]:
        """The images at any depth below each folder."""
        images = defaultdict(list)
        for file in self.tree.images:
            folder = file
            while folder := folder_of(folder):
                images[folder].append(file)
        return images

    @cached_property
    def _files(self) -> _Endings:
        return _Endings(self.tree.images, have_extensions=True)

    @cached_property
    def _folders(self) -> _Endings:
        return _Endings(self.images_in, have_extensions=False)

    def _look_up(self, index: _Endings, cell: str) -> Matches:
        path = cell.replace("\\", "/")
        ending = "/".join(part for part in folded(path).split("/") if part not in ("", "."))
        found = index.whole(ending) or index.ending_in(ending)
        shorter = (index.whole(folded(rest)) for rest in self._from_above(path))
        found = found or next(filter(None, shorter), ())
        if found or not _ABSOLUTE.match(path) or splits_in(ending) or not has_image_suffix(path):
            return found
        # A labelling tool's paths end in its own folders, while here the files lie in one pile.
        pile = index.ending_in(ending.rpartition("/")[2])
        return pile if len(pile) == 1 and is_storage(folder_of(pile[0])) else ()

    def _from_above(self, path: str) -> Iterable[str]:
        """What is left of a path that starts above the root, or was written on another machine."""
        parts = path.rstrip("/").split("/")
        for start in range(1, len(parts)):
            # The root may have been renamed, but "test/cat/1.jpg" is not "cat/1.jpg".
            is_renamed = start < len(parts) - 1 and not split_in(parts[start - 1])
            if is_renamed or folded(parts[start - 1]) == self._root_name or _ABSOLUTE.match(path):
                yield "/".join(parts[start:])


class _Endings:
    """Paths by their last few parts, so that a name that many files share costs no search."""

    def __init__(self, paths: Iterable[str], have_extensions: bool) -> None:
        self._paths = list(paths)
        self._have_extensions = have_extensions
        self._by_length: dict[int, dict[str, Matches]] = {}
        self._longest = max((path.count("/") + 1 for path in self._paths), default=0)

    def whole(self, path: str) -> Matches:
        return self._index(self._longest).get(path, ())

    def ending_in(self, ending: str) -> Matches:
        return self._index(min(ending.count("/") + 1, self._longest)).get(ending, ())

    def _index(self, length: int) -> dict[str, Matches]:
        if length not in self._by_length:
            index = defaultdict(list)
            for path in self._paths:
                ending = "/".join(folded(path).split("/")[-length:])
                index[ending].append(path)
                stem, _, extension = ending.rpartition(".")
                if self._have_extensions and stem and "/" not in extension:
                    index[stem].append(path)
            self._by_length[length] = {ending: tuple(paths) for ending, paths in index.items()}
        return self._by_length[length]


def settle(
    table: str,
    base: str,
    tree: Tree,
    cells: Sequence[str],
    matches: list[Matches],
    columns: Sequence[Sequence[str]],
) -> list[str | None]:
    """The one path for each cell, or None if there is none.

    Where names repeat between folders, a folder that is named in the row (its class, split or
    patient) or after the table (train_images for train.csv) settles it. That then holds for
    every row, so that a missing file is not replaced by its namesake.
    """
    if _are_unambiguous(matches):
        return [found[0] if found else None for found in matches]
    wanted = _kept(matches, lambda path: not tree.excludes(path))
    # A row whose files are all excluded keeps one, so as not to be reported as missing.
    matches = [kept or found[:1] for found, kept in zip(matches, wanted, strict=True)]
    if base:
        matches = _narrowed(cells, matches, _kept(matches, lambda p: p.startswith(f"{base}/")))
    matches = _by_folders_in_row(cells, matches, columns)
    own = _folder_words(stem_of(table.replace(os.sep, "/")))
    named_alike = _kept(matches, lambda path: bool(own & _folder_words(folder_of(path))))
    matches = _narrowed(cells, matches, named_alike)
    doubtful = next((found for found in matches if len(found) > 1), ())
    if any(is_for_masks(folder) for path in doubtful for folder in path.split("/")[:-1]):
        matches = _narrowed(cells, matches, _kept(matches, _is_among_photos))
    compared: set[int] = set()
    for cell, found in zip(cells, matches, strict=True):
        if len(found) > 1 and id(found) not in compared:
            if not _are_copies(tree, found, by_content=len(compared) < _COPIES_COMPARED):
                raise InputError(
                    f'In {table}, "{cell}" could be any of {some_of(natural_order(found), 4)}. '
                    "Pass --root with the right folder, or --exclude with the wrong one."
                )
            compared.add(id(found))
    return [found[0] if found else None for found in matches]


def _are_unambiguous(matches: list[Matches]) -> bool:
    return all(len(found) < 2 for found in matches)


def _kept(matches: list[Matches], fits: Callable[[str], bool]) -> list[Matches]:
    shared = {id(found): found for found in matches}
    kept = {key: tuple(filter(fits, found)) for key, found in shared.items()}
    return [kept[id(found)] for found in matches]


def _narrowed(cells: Sequence[str], matches: list[Matches], fewer: list[Matches]) -> list[Matches]:
    """Take a hint if it leaves a path for nearly every row that had several."""
    doubtful = [kept for found, kept in zip(matches, fewer, strict=True) if len(found) > 1]
    if not doubtful or doubtful.count(()) > len(doubtful) // 10:
        return matches
    return [
        found if len(found) == 1 and found[0].count("/") <= cell.count("/") else kept
        for cell, found, kept in zip(cells, matches, fewer, strict=True)
    ]


def _by_folders_in_row(
    cells: Sequence[str], matches: list[Matches], columns: Sequence[Sequence[str]]
) -> list[Matches]:
    indexes: dict[int, dict[str, Matches]] = {}
    alive = []  # An id stays unique only while its tuple lives.

    def inside(found: Matches, folder: str) -> Matches:
        if id(found) not in indexes:
            index = defaultdict(list)
            for path in found:
                for key in set(map(_folder_key, path.split("/")[:-1])):
                    index[key].append(path)
            indexes[id(found)] = {key: tuple(paths) for key, paths in index.items()}
            alive.append(found)
        return indexes[id(found)].get(_folder_key(folder), ())

    for column in columns:
        doubtful = [row for row, found in enumerate(matches) if len(found) > 1]
        sample = doubtful[:: len(doubtful) // _ROWS_SAMPLED + 1]
        if 2 * sum(bool(inside(matches[row], column[row])) for row in sample) > len(sample):
            matches = _narrowed(cells, matches, [*map(inside, matches, column, strict=True)])
    return matches


def _folder_key(name: str) -> str:
    """So that "val" in a row finds the folder valid_images."""
    return (is_storage(name) and split_in(name)) or folded(name)


def _folder_words(name: str) -> set[str]:
    """The split in a name or, failing that, its words and numbers."""
    splits = set(filter(None, map(split_in, name.split("/"))))
    return splits or set(filter(None, re.split(r"[\W_]+", folded(name))))


def _is_among_photos(path: str) -> bool:
    """As images/7.jpg is, and masks/7.png is not."""
    folders = path.split("/")[:-1]
    return not any(map(is_for_masks, folders)) and (not folders or any(map(is_for_photos, folders)))


def _are_copies(tree: Tree, paths: Matches, by_content: bool) -> bool:
    first, *others = (Path(tree.full(path)) for path in paths)
    if not all(path.is_file() for path in (first, *others)):
        return False
    if by_content:
        return all(filecmp.cmp(first, other, shallow=False) for other in others)
    return all(first.stat().st_size == other.stat().st_size for other in others)
