"""Find the file that a cell names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from densenet_keras.data.examples import natural_order, some_of
from densenet_keras.errors import InputError
from densenet_keras.images.listing import image_files


class Match(NamedTuple):
    """A file's path from the root, and the folders in it that the cell left unsaid."""

    relative: str
    unsaid: tuple[str, ...] = ()


class ImageFinder:
    """Looks for the path as written, then below the root in any letter case and extension."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def as_written(self, cell: str) -> list[Match]:
        path = cell.replace("\\", "/")
        try:
            return [Match(path)] if (self.root / path).is_file() else []
        except OSError:  # A long comment is too long for a file name.
            return []

    def anywhere(self, cell: str) -> list[Match]:
        if found := self.as_written(cell):
            return found
        *folders, name = _words(cell) or [""]
        is_absolute = bool(re.match(r"[A-Za-z]:|[/\\]", cell))
        matches = []
        for relative, own in self._by_name.get(name, ()):
            spare = len(own) - len(folders)
            # The path may start above the root, or have been written on another machine.
            starts_above = spare < 0 and (is_absolute or folders[-spare - 1] == self._root_name)
            if spare >= 0 and own[spare:] == folders:
                matches.append(Match(relative, tuple(own[:spare])))
            elif starts_above and folders[-spare:] == own:
                matches.append(Match(relative))
        return [match for match in matches if not match.unsaid] or matches

    @cached_property
    def _root_name(self) -> str:
        return _fold(self.root.resolve().name)

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[str, list[str]]]]:
        """Each image's path and folders, under its name with and without the extension."""
        index = defaultdict(list)
        for file in image_files(self.root):
            relative = Path(file).relative_to(self.root).as_posix()
            *folders, name = _words(relative)
            for key in {name, name.rpartition(".")[0] or name}:
                index[key].append((relative, folders))
        return index


def locate(
    table: Path, finder: ImageFinder, cells: Sequence[str], rows: Sequence[Sequence[str]]
) -> list[str | None]:
    """The one file for each cell, from the root, or None if there is none.

    Where names repeat between folders, a folder that is named in the row (its class or split)
    or after the table (train_images for train.csv) settles it. That then holds for every row,
    so that a missing file is not replaced by its namesake.
    """
    matches = [finder.anywhere(cell) for cell in cells]
    table_words = set(re.split(r"[\W_]+", _fold(table.stem)))
    hints = (
        lambda match, row: all(folder in map(_fold, row) for folder in match.unsaid[-1:]),
        lambda match, row: any(folder in map(_fold, row) for folder in match.unsaid),
        lambda match, row: bool(table_words & set(re.split(r"[\W_]+", "_".join(match.unsaid)))),
    )
    for hint in hints:
        if all(len(found) < 2 for found in matches):
            break
        narrowed = [
            [match for match in found if not match.unsaid or hint(match, row)]
            for found, row in zip(matches, rows, strict=True)
        ]
        if all(kept for kept, found in zip(narrowed, matches, strict=True) if len(found) > 1):
            matches = narrowed
    for cell, found in zip(cells, matches, strict=True):
        if len(found) > 1:
            raise InputError(
                f'In {table}, "{cell}" could be any of '
                f"{some_of(natural_order(match.relative for match in found))}. Pass --root with "
                "the right folder, or write the paths in full."
            )
    return [found[0].relative if found else None for found in matches]


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _words(path: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", _fold(path)) if part not in ("", ".")]
