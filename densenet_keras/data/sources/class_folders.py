"""Tell which folders are classes, with or without split folders around or inside them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from densenet_keras.data.examples import class_name, natural_order, some_of, split_named
from densenet_keras.data.names import PART_WORDS, folded, is_storage, shape_of, split_in, words_of
from densenet_keras.data.paths import counted, stem_of
from densenet_keras.errors import InputError

# The folders between the root and an image.
type Folders = tuple[str, ...]
# The split and the class of the images in a folder, or None if it tells no class.
type Meaning = tuple[str, str] | None

_UNLABELLED = frozenset(("unlabeled", "unlabelled", "unsorted"))
# A class may be called "train", "valid", "mask" or "photo", but hardly these.
_NEVER_CLASSES = frozenset(
    ("test", "testing", "val", "validation", "pred", "predictions", "images", "annotations")
)
_NUMBERED_PIECES = PART_WORDS | {"patient", "study", "series", "visit", "scan"}
EACH_FOLDER = "--label-pattern '([^/]+)/[^/]+$'"
_NAME_PATTERNS = (r"([^/\d]+?)[-_. (]*\d+\)?\.\w+$", r"(?:^|/)([^/_.-]+)[_.-][^/]*\.\w+$")
_MANY_INNER_FOLDERS = 5
_NEGATIONS = ("no", "non", "not", "un", "ab", "without")
# When, where or how photos were taken: a year or date, "site_a", "Camera 2" or "grayscale".
_ORIGIN = re.compile(
    r"(?i)(19|20)\d\d[-_.\d]*|colou?r|gr[ae]y(scale)?|segmented"
    r"|(site|hospital|cent(er|re)|lab|camera|scanner|source|domain|batch)[-_ ]?(\d+|[a-z])"
)


class NoClassFolders(InputError):
    """The folders are plainly not classes. Any other InputError here means that they may be."""


@dataclass
class Layout:
    """The files that have a class, by their paths from the root."""

    labels: dict[str, str] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    unlabelled: list[str] = field(default_factory=list)
    # The lone folders around the rest, which a file's key leaves out.
    wrapper: str = ""
    splits_from: str | None = None
    notes: list[str] = field(default_factory=list)


def read_layout(root: Path, files: Sequence[str]) -> Layout:
    """Raises InputError if the folders are not classes, or could be read in two ways."""
    root = root if root.name else root.absolute()  # A message cannot well begin with ".".
    by_folder: dict[Folders, list[str]] = defaultdict(list)
    for file in files:
        by_folder[tuple(file.split("/")[:-1])].append(file)
    wrapper = _wrapper(by_folder)
    layout = Layout(wrapper="".join(f"{name}/" for name in wrapper))
    inner: dict[Folders, list[str]] = {}
    for path, own in by_folder.items():
        if path[: len(wrapper)] == wrapper and _UNLABELLED.isdisjoint(map(folded, path[-1:])):
            inner[path[len(wrapper) :]] = own
        else:
            layout.unlabelled += own
    reader = _Reader(root.joinpath(*wrapper), inner, layout)
    for path, meaning in reader.meanings().items():
        if meaning is None or folded(meaning[1]) in _UNLABELLED:
            layout.unlabelled += inner[path]
        else:
            layout.splits.update(dict.fromkeys(inner[path], meaning[0]))
            layout.labels.update(dict.fromkeys(inner[path], class_name(meaning[1])))
    _require_classes(root, natural_order(layout.labels.values()), files)
    return layout


def _wrapper(by_folder: Mapping[Folders, list[str]]) -> Folders:
    """The lone folders, such as an archive's top one, around the ones that mean something."""
    wrapper: Folders = ()
    while True:
        depth = len(wrapper)
        below = {path: len(own) for path, own in by_folder.items() if len(path) > depth}
        deeper = sum(count for path, count in below.items() if len(path) > depth + 1)
        if len({path[depth] for path in below}) != 1 or 2 * deeper <= sum(below.values()):
            return wrapper
        wrapper = next(iter(below))[: depth + 1]


class _Reader:
    """Reads the top two levels of folders below the wrapper."""

    def __init__(
        self, root: Path, files: dict[Folders, list[str]], layout: Layout, depth: int = 0
    ) -> None:
        """`depth` counts the folders between the wrapper and `root`."""
        self.root, self.files, self.layout, self.depth = root, files, layout, depth
        self.inside: dict[str, set[str]] = defaultdict(set)
        for path in filter(None, files):
            self.inside[path[0]].update(path[1:2])

    def meanings(self) -> dict[Folders, Meaning]:
        self._drop_nested_copies()
        splits = _splits_of(self.inside)
        if self._has_split_folders(splits):
            self.layout.splits_from = f"the folders {some_of(splits)}"
            return self._under_splits(splits)
        if self._has_splits_inside():
            self.layout.splits_from = "the folders inside each class"
            return self._around_splits()
        if _are_parts(self.inside) and self._shared_inner():
            self.layout.notes.append(f"{some_of(self.inside, 3)} are read as parts of one set.")
            return {path: ("train", path[1]) if len(path) > 1 else None for path in self.files}
        self.refuse_two_levels()
        return {path: ("train", path[0]) if path else None for path in self.files}

    def _drop_nested_copies(self) -> None:
        """Archives often hold the whole set a second time, in a folder beside the classes."""
        tops = set(self.inside)
        by_top = defaultdict(list)
        for path in filter(None, self.files):
            by_top[path[0]].append(path)
        for top, paths in by_top.items():
            depth = 1 + len(_wrapper({path[1:]: self.files[path] for path in paths}))
            names = {path[depth] for path in paths if len(path) > depth}
            if len(names) < 2 or top in names or not names <= tops or len(tops - names) > 2:
                continue
            outside = {key for name in names for key in self._contents(by_top[name], 0)}
            own = self._contents(paths, depth)
            if own <= outside:
                self.layout.notes.append(
                    f'Left out: "{top}", which holds {counted(len(own), "file")} a second time.'
                )
                self.files = {path: own for path, own in self.files.items() if path[:1] != (top,)}
                del self.inside[top]
            elif not any(map(split_in, [top, *names])):
                raise InputError(
                    f'In {self.root}, "{top}" holds folders named like those beside it, '
                    f"{some_of(natural_order(names), 3)}, with other files. Pass --exclude "
                    f"'{top}' to leave it out, and give it as a second source to merge it."
                )

    def _contents(self, paths: Iterable[Folders], depth: int) -> set[tuple[Folders, str, int]]:
        """What tells a file's copy without reading it: its place, its name and its size."""
        return {
            (path[depth:], name, _size(self.root.joinpath(*path, name)))
            for path in paths
            for name in (file.rpartition("/")[2] for file in self.files.get(path, ()))
        }

    def _has_split_folders(self, named: Mapping[str, str]) -> bool:
        """Tell train/cat beside test/cat from a class of vehicles that is called "train"."""
        inside = self.inside
        nested = [top for top in named if inside[top]]
        others = [top for top in inside if top not in named and inside[top]]
        if len(nested) != 1:
            return len({named[top] for top in nested}) > 1 or 1 < len(nested) == len(inside)
        if alike := [top for top in others if inside[top] & inside[nested[0]]]:
            raise InputError(
                f'In {self.root}, "{nested[0]}" may be a split or a class, since {some_of(alike)} '
                'holds folders of the same names. Call the splits "train", "val" and "test", or '
                f"pass --exclude '{alike[0]}'."
            )
        others = [top for top in others if not is_storage(top)]
        return not others and (len(inside[nested[0]]) > 1 or len(named) == len(inside))

    def _under_splits(self, splits: Mapping[str, str]) -> dict[Folders, Meaning]:
        inside = self.inside
        # A split's lone folder is a class if another split has it among several, or else a wrapper.
        classes = {name for names in inside.values() if len(names) > 1 for name in names}
        parted = {top for top, names in inside.items() if _are_parts(names)}
        for top in [top for top in splits if splits[top] == "train" and top not in parted][:1]:
            below = {path[1:]: own for path, own in self.files.items() if path[:1] == (top,)}
            _Reader(self.root / top, below, self.layout, 1).refuse_two_levels()

        def meaning(path: Folders) -> Meaning:
            split = splits.get(path[0]) if len(path) > 1 else None
            if split is None:
                return None
            is_lone = len(inside[path[0]]) == 1 and path[1] not in classes
            if len(path) > 2 and (is_lone or path[0] in parted):
                return split, path[2]
            is_pile = is_storage(path[1]) or path[1] == path[0] or folded(path[1]) == "unknown"
            return None if is_lone and is_pile else (split, path[1])

        return {path: meaning(path) for path in self.files}

    def _has_splits_inside(self) -> bool:
        splits = [set(filter(None, map(_plain_split, names))) for names in self.inside.values()]
        return any(len(own) > 1 for own in splits) or (len(splits) > 1 and all(splits))

    def _around_splits(self) -> dict[Folders, Meaning]:
        bare = [top for top, names in self.inside.items() if not any(map(_plain_split, names))]
        if bare:
            raise InputError(
                f"In {self.root}, some folders have train or test folders inside, and "
                f"{some_of(bare, 3)} none. Give every class the same, give one of the folders as "
                f"the data, or pass --exclude '{bare[0]}'."
            )
        deeper = Counter(path[0] for path in self.files if len(path) > 2 and has_own_name(path[2]))
        if deeper and max(deeper.values()) > 2:
            raise InputError(
                f"{some_of(self.inside, 3)} in {self.root} each look like a data set, with splits "
                f"and classes of its own. Give one, such as {self.root / next(iter(deeper))}, or "
                f"pass {self._pattern(0)} to make them the classes."
            )
        splits = {path: _plain_split(path[1]) if len(path) > 1 else None for path in self.files}
        return {path: (split, path[0]) if split else None for path, split in splits.items()}

    def _shared_inner(self) -> list[str]:
        """The names of the folders that most of the top ones hold, if there are several."""
        counts = Counter(name for names in self.inside.values() for name in names)
        shared = [name for name, count in counts.items() if 2 * count > max(len(self.inside), 2)]
        return natural_order(shared) if len(shared) > 1 else []

    def refuse_two_levels(self) -> None:
        """In colour/cat beside grey/cat the classes are below; in cat/2023 they are on top."""
        tops, shared = list(self.inside), self._shared_inner()
        if not shared or _are_parts(shared) or all(map(is_storage, shared)):
            return
        is_worded = all(map(has_own_name, shared))
        stems = Counter(stem_of(file) for own in self.files.values() for file in own)
        repeated = sum(count for stem, count in stems.items() if count > 1 and len(stem) > 12)
        if (
            any(map(is_storage, tops))
            or (is_worded and all(map(_ORIGIN.fullmatch, tops)))
            or (_has_opposites(shared) and not _has_opposites(tops))
            or (
                len(tops) > len(shared)
                and not any(map(has_own_name, tops))
                and shared == ["0", "1"]
            )
            or (is_worded and not any(map(has_own_name, tops)) and len(tops) > len(shared))
            or (is_worded and len(shared) > max(len(tops), _MANY_INNER_FOLDERS - 1))
            or (is_worded and 2 * repeated > stems.total())
        ):
            raise InputError(
                f"In {self.root}, the classes may be {some_of(tops, 3)}, or the folders "
                f"{some_of(shared, 3)} inside them. Give one folder, such as "
                f"{self.root / tops[0]}, or pass {self._pattern(0)} for the outer ones or "
                f"{self._pattern(1)} for the inner."
            )
        if is_worded:
            self.layout.notes.append(
                f"The folders {some_of(shared, 3)} inside each class are not classes. If they "
                f"should be, pass {self._pattern(1)}."
            )

    def _pattern(self, level: int) -> str:
        above = self.layout.wrapper.count("/") + self.depth + level
        return f"--label-pattern '^{'[^/]+/' * above}([^/]+)/'"


def _splits_of(tops: Collection[str]) -> dict[str, str]:
    """The folders that are named for splits. "eval" is the one that the others leave open."""
    splits = {top: split for top in tops if (split := split_in(top))}
    for top in tops if "train" in splits.values() else ():
        free = [split for split in ("validation", "test") if split not in splits.values()]
        if free and is_storage(top) and {"eval", "evaluation"} & set(words_of(top)):
            splits.setdefault(top, free[0])
    return splits


def _has_opposites(names: Iterable[str]) -> bool:
    """As "cracked" and "non-cracked" are, which is how classes are named."""
    glued = {"".join(words_of(name)) for name in names}
    return any(negation + name in glued for name in glued for negation in _NEGATIONS)


def _size(file: Path) -> int:
    return file.stat().st_size if os.path.exists(file) else -1  # noqa: PTH110


def _plain_split(name: str) -> str | None:
    return split_in(name) if is_storage(name) else None


def has_own_name(name: str) -> bool:
    """Whether a folder has a name of its own, and not a number, a date or a storage word."""
    return len(name) > 1 and not re.search(r"\d$", name) and not is_storage(name)


def _are_parts(names: Collection[str]) -> bool:
    """As "part_1" and "part_2" are, and "grade_1" and "grade_2" are not."""
    shapes = set(map(shape_of, names))
    found = [re.fullmatch(r"(.*?)[\W_]*0+(?:[\W_]*of[\W_]*0+)?\W?", name) for name in shapes]
    lasts = {words_of(match[1])[-1:] if match else () for match in found}
    return len(names) > 1 and all(last and last[0] in _NUMBERED_PIECES for last in lasts)


def _require_classes(root: Path, classes: list[str], files: Sequence[str]) -> None:
    # The same words beside different splits, as in train_cats and test_cats.
    stems = defaultdict(set)
    for name in classes:
        stems[tuple(w for w in words_of(name) if w[1:] and not split_named(w))].add(split_in(name))
    plain_splits = set(filter(None, map(_plain_split, classes)))
    otherwise = ""
    if not classes:
        fault = f"{root} has images, but no class folders."
    elif (
        all(is_storage(name) and not re.fullmatch(r"(?i)label\W?_?\d+", name) for name in classes)
        or _are_parts(classes)
        or {"train", "test"} <= plain_splits
        or all(len(splits - {None}) > 1 for splits in stems.values())
    ):
        fault = f"{root} has no class folders, only {some_of(classes, 4)}."
        otherwise = f" If those are the classes, pass {EACH_FOLDER}." * (len(classes) > 1)
    elif odd := [name for name in classes if folded(name) in _NEVER_CLASSES]:
        raise InputError(
            f'In {root}, "{odd[0]}" is hardly a class like {some_of(set(classes) - set(odd), 3)}. '
            f"Pass --exclude '{odd[0]}' to leave it out, or {EACH_FOLDER} to "
            "make each image's folder its class."
        )
    else:
        return
    raise NoClassFolders(
        f"{fault} Give the table that holds the labels, or the folder that holds one folder for "
        f"each class. If the labels are in the file names, pass {_pattern_for(files)}.{otherwise}"
    )


def _pattern_for(files: Sequence[str]) -> str:
    """--label-pattern, with a pattern that makes a few classes of these names if one does."""
    sample = files[:: len(files) // 2000 + 1]
    for pattern in _NAME_PATTERNS:
        matches = (re.search(pattern, file) for file in sample)
        found = Counter(match[1] for match in matches if match and not match[1].isdigit())
        if 1 < len(found) <= found.total() // 3 and not any(map(is_storage, found)):
            return f"--label-pattern '{pattern}', which gives {some_of(natural_order(found), 3)}"
    return "--label-pattern"
