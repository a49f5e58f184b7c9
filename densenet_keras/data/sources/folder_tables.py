"""Find the tables that come with a folder of images, and tell what each is for."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from densenet_keras.data.examples import SPLITS, natural_order, some_of
from densenet_keras.data.names import is_storage, split_in, splits_in, vocabulary, words_of
from densenet_keras.data.options import DataOptions
from densenet_keras.data.paths import Tree, counted
from densenet_keras.data.tables.files import ImageFinder
from densenet_keras.data.tables.label_columns import label_evidence
from densenet_keras.data.tables.opening import NamesNoImage, names_images, open_table
from densenet_keras.data.tables.reading import GivenSplits, has_label_columns, label_columns_of
from densenet_keras.data.tables.sheets import TABLE_SUFFIXES, read_sheets
from densenet_keras.data.tables.table import Table
from densenet_keras.errors import InputError

# Such tables name the images, but hold guesses or placeholders.
_NOT_TRUTH = vocabulary("submission template prediction pred result readme license licence")
_GUESS_TITLES = vocabulary("predicted prediction probability")
_DEEPEST = 4
# More than this many in one folder are classes or patients, or a text file for each image.
_MOST_IN_A_FOLDER = 40
_LARGE_BYTES = 5_000_000
_ROWS_GLANCED_AT = 300


@dataclass
class FoundTables:
    tables: list[Table] = field(default_factory=list)
    faults: list[InputError] = field(default_factory=list)


def tables_in(folder: Path, tree: Tree, options: DataOptions) -> FoundTables:
    """The tables at or a little below `folder` that name images of the tree."""
    return _opened(_table_files(folder, _DEEPEST), tree, options)


def tables_beside(tree: Tree, options: DataOptions) -> list[Table]:
    """The tables in the parent folder that are about most of this folder's images."""
    own = tree.root.resolve()
    split = split_in(own.name)
    # Ids often start again in each split, so train.csv must not label test/1.png.
    allowed = (None, split) if split in (None, "train") else (split,)
    parent = own.parent if tree.root.name in ("", "..") else tree.root.parent
    paths = [
        path for path in _table_files(parent, 0) if not split or split_in(path.stem) in allowed
    ]
    found = _opened(paths, tree, options, is_strict=False)
    half = len(tree.images) / 2
    about = [t for t in found.tables if len(t.files) > min(half, len(t.problems))]
    if len({file for table in about for file in table.files}) <= half:
        return []
    # Rows without a file here are about other folders.
    return [replace(table, problems=[]) for table in about]


def _table_files(folder: Path, deepest: int) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_last = len(Path(parent).relative_to(folder).parts) >= deepest
        is_last |= len(folders) > _MOST_IN_A_FOLDER
        folders[:] = [] if is_last else natural_order(n for n in folders if n[0] not in "._")
        tables = [n for n in names if n.lower().endswith(TABLE_SUFFIXES) and n[0] not in ".~"]
        if sum(name.endswith(".txt") for name in tables) > _MOST_IN_A_FOLDER:
            tables = [name for name in tables if not name.endswith(".txt")]
        for path in (Path(parent, name) for name in natural_order(tables)):
            is_truth = _NOT_TRUTH.isdisjoint(words_of(path.stem))
            if is_truth and path.is_file() and path.resolve() not in seen:
                seen.add(path.resolve())
                yield path


def _opened(
    paths: Iterable[Path], tree: Tree, options: DataOptions, is_strict: bool = True
) -> FoundTables:
    found, finder = FoundTables(), ImageFinder(tree)
    for path in paths:
        is_inside = path.is_relative_to(tree.root) and ".." not in path.relative_to(tree.root).parts
        relative = path.relative_to(tree.root).as_posix() if is_inside else path.name
        if tree.excludes(relative):
            continue
        try:
            is_large = path.stat().st_size > _LARGE_BYTES
            if not is_large or names_images(read_sheets(path, _ROWS_GLANCED_AT), finder):
                base, sheets = relative.rpartition("/")[0], read_sheets(path)
                table = open_table(str(path), sheets, finder, options.image_column, base)
                table.files = [f if f in table.held else _plain(tree, f) for f in table.files]
                table.split = split_in(path.stem if splits_in(path.stem) else base.split("/")[-1])
                if not _holds_guesses(table):
                    found.tables.append(table)
        except NamesNoImage:
            if is_storage(path.stem) and splits_in(path.stem):
                found.faults.append(InputError(f"{path} names no image in {tree.root}."))
        except InputError as error:
            # Going on without a split's table would put its images in another split.
            if is_strict and is_storage(path.stem) and split_in(path.stem):
                raise InputError(f"{error} --exclude '{path.name}' ignores the table.") from error
            found.faults.append(error)
    return found


def _plain(tree: Tree, file: str) -> str:
    """Tables and folders are matched by path, so each file must be spelled one way."""
    return posixpath.normpath(tree.below(file)) if "./" in file else tree.below(file)


def _holds_guesses(table: Table) -> bool:
    """As the tables do that `predict` and `evaluate` write."""
    return any(_GUESS_TITLES.intersection(c.words) or c.word == "score1" for c in table.columns)


def labelling_tables(tables: Sequence[Table], options: DataOptions) -> list[Table]:
    """The table most likely to hold the labels, and those that carry on where it ends."""
    wanted = options.label_column
    evidence = {t: has_label_columns(t, wanted) if wanted else label_evidence(t) for t in tables}
    best = max(evidence.values())
    by_size = sorted(tables, key=lambda t: (-evidence[t], t.split != "train", -len(set(t.files))))
    main = by_size[0]
    titles = [column.title for column in label_columns_of(main, options)]
    chosen, covered = [main], set(main.files)
    for table in by_size[1:]:
        own = set(table.files)
        if 2 * len(own & covered) > len(own):
            is_rival = evidence[table] == best and 2 * len(own) > len(set(main.files))
            if is_rival and not _say_the_same(main, table, titles):
                raise InputError(
                    f"{main.name} and {table.name} both have labels for the same images. Give the "
                    f"right one as the data, or pass --exclude '{Path(table.name).name}'."
                )
        elif any(map(table.find, titles)) and bool(table.split) >= bool(main.split):
            chosen.append(table)
            covered |= own
    return sorted(chosen, key=lambda table: SPLITS.index(table.split or "train"))


def _say_the_same(main: Table, other: Table, titles: list[str]) -> bool:
    if not all(map(other.find, titles)):
        return False
    mine, theirs = (
        set(zip(table.files, *(table.find(title)[0].cells for title in titles), strict=True))
        for table in (main, other)
    )
    covered = set(main.files)
    return all(row in mine for row in theirs if row[0] in covered)


def splits_by_table(tables: Sequence[Table], notes: list[str]) -> GivenSplits | None:
    """The splits that tables such as train.txt and test.txt give to the files that they list."""
    named = {table: table.split for table in tables if table.split}
    if len(set(named.values())) < 2:
        named = {t: split for t, split in named.items() if is_storage(Path(t.name).stem)}
    if set(named.values()) <= {"train"}:
        return None
    of_file: dict[str, str] = {}
    twice = set()
    for table in sorted(named, key=lambda table: SPLITS.index(named[table])):
        if len(splits_in(Path(table.name).stem)) < 2:  # trainval.txt rightly repeats val.txt.
            twice |= {f for f in table.files if of_file.get(f, named[table]) != named[table]}
            of_file.update(dict.fromkeys(table.files, named[table]))
    names = some_of((table.name for table in named), 4)
    if len(twice) > len(of_file) // 5:
        raise InputError(
            f"{names} put the same images in different splits. Pass --exclude for the tables that "
            "do not apply, or --split-column none to use no split."
        )
    if twice:
        notes.append(f"{counted(len(twice), 'file')} listed for two splits went to the later one.")
    return GivenSplits(of_file, f"the tables {names}")
