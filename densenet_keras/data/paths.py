"""The files below the data's folder, and what their paths say.

Paths are text with forward slashes, since pathlib would take most of the time on large sets.
"""

import fnmatch
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from densenet_keras.data.examples import Problem, some_of, split_named
from densenet_keras.data.names import is_storage, shape_of, split_in
from densenet_keras.errors import InputError
from densenet_keras.images.listing import image_files


class Tree:
    """A folder of images. It is walked only when a reader needs the list of them."""

    def __init__(self, root: Path, exclude: Sequence[str] = ()) -> None:
        self.root = root
        self._prefix = "" if root == Path() else str(root).removesuffix(os.sep) + os.sep
        self._absolute = root.absolute().as_posix().removesuffix("/") + "/"
        self._globs = {glob: self._compile(glob) for glob in exclude}
        self._excluded: dict[str, set[str]] = {glob: set() for glob in exclude}

    @cached_property
    def images(self) -> list[str]:
        """Every image's path from the root, whether it is excluded or not."""
        start = str(self.root).removesuffix(os.sep) + os.sep
        return [file.removeprefix(start).replace(os.sep, "/") for file in image_files(self.root)]

    def full(self, path: str) -> str:
        """The path to open."""
        is_absolute = path.startswith("/") or path[1:3] == ":/"
        return ("" if is_absolute else self._prefix) + path.removeprefix("./").replace("/", os.sep)

    def below(self, path: str) -> str:
        """A path that a table may have written in full, from the root."""
        return path.removeprefix(self._absolute).removeprefix("./")

    def excludes(self, path: str) -> bool:
        for glob, pattern in self._globs.items():
            if pattern.match(self.below(path)):
                self._excluded[glob].add(path)
                return True
        return False

    def exclusion_notes(self) -> list[str]:
        return [
            f"--exclude '{glob}' leaves out {counted(len(paths), 'file')}."
            for glob, paths in self._excluded.items()
        ]

    def _compile(self, glob: str) -> re.Pattern[str]:
        """A glob may name a file or a folder, at any depth."""
        glob = self.below(glob.replace(os.sep, "/")).removeprefix("**/").removesuffix("/")
        starts = {glob, glob.removeprefix(self._prefix.replace(os.sep, "/"))}
        forms = [form.format(start) for start in starts for form in ("{}", "*/{}")]
        forms += [f"{form}/*" for form in forms]
        return re.compile("|".join(map(fnmatch.translate, forms)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def stem_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def captured(option: str, pattern: str, paths: Sequence[str]) -> list[str]:
    """The first bracketed part that a pattern finds in each path, or "" where it finds none."""
    matches = map(re.compile(pattern).search, paths)
    parts = [next(filter(None, match.groups()), "") if match else "" for match in matches]
    if not any(parts):
        raise InputError(
            f"{option} '{pattern}' is found in no path, such as {some_of(paths[:2])}. Correct it."
        )
    return parts


def splits_in_folders(paths: Sequence[str]) -> list[str] | None:
    """Each file's split, if the files lie in folders that are named for different ones."""
    ends = zip(min(paths).split("/")[:-1], max(paths).split("/")[:-1], strict=False)
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], ends))
    shapes = [shape_of(folder_of(path)) for path in paths]

    def splits(plainly: bool) -> list[str | None]:
        named = {}
        for shape in set(shapes):
            names = [name for name in shape.split("/")[shared:] if not plainly or is_storage(name)]
            named[shape] = next(filter(None, map(split_in, names)), None)
        return [named[shape] for shape in shapes]

    # A longer name, such as "skin_test", counts only where nearly every file is under one.
    loose = splits(plainly=False)
    chosen = loose if loose.count(None) <= len(paths) // 10 else splits(plainly=True)
    found = [split or "train" for split in chosen]
    return found if "train" in found and len(set(found)) > 1 else None


def splits_in_names(paths: Sequence[str]) -> list[str] | None:
    """Each file's split, if every name begins with one, as train_7.jpg and test_7.jpg do."""
    firsts = (re.split(r"[\W\d_]", stem_of(path), maxsplit=1)[0] for path in paths)
    found = [*filter(None, takewhile(bool, map(split_named, firsts)))]
    return found if len(found) == len(paths) and {"train"} < set(found) else None


def unlabelled_folders(tree: Tree, paths: Iterable[str], cause: str) -> list[Problem]:
    """One problem for each folder, to a depth of two, whose images get no label."""
    counts = Counter("/".join(tree.below(path).split("/")[:-1][:2]) for path in paths)
    return [
        Problem(
            str(tree.root / folder),
            "unlabelled",
            f"{cause}, so {counted(count, 'image')} here {'is' if count == 1 else 'are'} left out.",
        )
        for folder, count in counts.items()
    ]
