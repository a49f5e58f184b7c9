"""Read a folder. Its labels are in class folders, in tables that come with it, or in file names."""

import re
from collections.abc import Sequence
from pathlib import Path

from densenet_keras.data.examples import Example, Listing, some_of
from densenet_keras.data.groups import add_groups, one_to_one
from densenet_keras.data.names import MASK_WORDS, split_in, vocabulary, words_of
from densenet_keras.data.options import NONE, DataOptions
from densenet_keras.data.paths import Tree, splits_in_folders, unlabelled_folders
from densenet_keras.data.sources.class_folders import (
    EACH_FOLDER,
    Layout,
    NoClassFolders,
    has_own_name,
    read_layout,
)
from densenet_keras.data.sources.companions import Sorted, set_aside
from densenet_keras.data.sources.folder_tables import (
    labelling_tables,
    splits_by_table,
    tables_beside,
    tables_in,
)
from densenet_keras.data.tables.group_columns import may_hold_groups
from densenet_keras.data.tables.label_columns import hints_at_labels, is_titled, label_evidence
from densenet_keras.data.tables.labels import Labels, labels_in_paths
from densenet_keras.data.tables.reading import GivenSplits, labels_of, listing_of, tree_at
from densenet_keras.data.tables.table import Table, stacked
from densenet_keras.errors import InputError

_LABEL_WORDS = vocabulary("label labeled labelled truth groundtruth")


def read_folder(folder: Path, options: DataOptions) -> Listing:
    tree = tree_at(folder, options)
    found = tables_in(folder, tree, options)
    if options.root and not found.tables:  # It is meant for a table among the other sources.
        tree = Tree(folder, options.globs)
    files = set_aside(tree, [file for file in tree.images if not tree.excludes(file)])
    if not files.photos and not found.tables:
        cause = "Narrow --exclude." if tree.images else "Check the path."
        message = f"There are no images in {folder}. {cause}"
        raise InputError(" ".join([message, *map(str, found.faults[:1])]))
    reader = _Reader(str(folder), tree, files, found.tables, options)
    listing = reader.by_pattern() if options.label_pattern else reader.by_evidence(found.faults)
    listing.notes += files.notes + [f"A table is not used: {fault}" for fault in found.faults]
    return listing


def read_unlabelled(folder: Path, options: DataOptions) -> list[Example]:
    """Every photo below a folder of any shape, with its group where its path or header has one."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give one that holds photos.")
    tree = Tree(folder, options.globs)
    files = set_aside(tree, [file for file in tree.images if not tree.excludes(file)]).photos
    listing = Listing(str(folder), [Example(tree.full(f), f, tree.full(f), ()) for f in files])
    # The pattern was written for the labelled data, and other photos may be named otherwise.
    if not options.group_pattern or any(map(re.compile(options.group_pattern).search, files)):
        add_groups(listing, files, options)
    return listing.examples


class _Reader:
    def __init__(
        self, source: str, tree: Tree, files: Sorted, tables: list[Table], options: DataOptions
    ) -> None:
        self.source, self.tree, self.options = source, tree, options
        self.photos, self.doubtful, self.tables = files.photos, files.doubtful, tables

    def by_pattern(self) -> Listing:
        labels = labels_in_paths(self.options.label_pattern or "", self.photos)
        named = {file: own for file, own in zip(self.photos, labels.by_row, strict=True) if own}
        labels.by_row = list(named.values())
        table = Table(self.source, list(named))
        return self._listing(table, labels, self.photos, "--label-pattern is not in their paths")

    def by_evidence(self, faults: Sequence[InputError]) -> Listing:
        """Class folders and tables each count alone, and together only if they agree."""
        try:
            layout = read_layout(self.tree.root, self.photos)
        except NoClassFolders as refusal:
            self.tables = self.tables or tables_beside(self.tree, self.options)
            if self._is_told_to_use_tables() or any(map(label_evidence, self.tables)):
                return self._by_tables()
            hints = [
                f"If the labels are in {table.name}, pass --label-column."
                for table in self.tables
                if table.columns
            ]
            raise InputError(" ".join(map(str, [*faults[:1], refusal, *hints[:1]]))) from refusal
        except InputError:
            if self._is_told_to_use_tables() or any(map(_seems_to_hold_labels, self.tables)):
                return self._by_tables()
            raise
        classes = set(layout.labels.values())
        # Folders with numbers for names may as well be patients or shards as classes.
        if not self.tables and not any(map(has_own_name, classes)):
            self.tables = tables_beside(self.tree, self.options)
        is_one_pile = len(classes) == 1 and any(map(label_evidence, self.tables))
        if self._is_told_to_use_tables() or is_one_pile:
            return self._by_tables()
        if len(classes) == 1 and faults:
            raise InputError(
                f'{faults[0]} If "{classes.pop()}" is the one class, pass --exclude with the table.'
            )
        return self._by_class_folders(layout)

    def _is_told_to_use_tables(self) -> bool:
        return bool(self.options.label_column and self.tables)

    def _by_tables(self) -> Listing:
        try:
            table = stacked(labelling_tables(self.tables, self.options))
        except InputError as doubt:
            hint = "If the labels are in the file names, pass --label-pattern."
            raise InputError(f"{doubt} {hint}") from doubt
        labels = labels_of(table, self.tree, self.options)
        return self._listing(table, labels, self.photos, "No table gives their labels")

    def _by_class_folders(self, layout: Layout) -> Listing:
        # In a class called "mask", such names are only to be expected.
        doubtful = [
            file
            for file in self.doubtful
            if file in layout.labels and MASK_WORDS.isdisjoint(words_of(layout.labels[file]))
        ]
        if doubtful:
            raise InputError(
                f"In {self.source}, files such as {doubtful[0]} are named as masks are, but do not "
                f"look like masks. Pass --exclude to leave them out, or {EACH_FOLDER} to keep "
                "them, with each image's folder as its class."
            )
        labels = dict(layout.labels)
        origin = "the class folders"
        classes: dict[tuple[str, ...], str] = {(name,): name for name in labels.values()}
        for table in sorted(self.tables, key=lambda t: layout.labels.keys().isdisjoint(t.files)):
            if more := self._labels_beyond(table, layout, classes):
                labels |= more
                origin += f", and {table.name} for the images outside them"
        # A table whose rows are the class folders, such as a list of their names, adds nothing.
        self.tables = [table for table in self.tables if not table.folders]
        splits = None
        if layout.splits_from:
            beyond = {file: _split_above(file, layout) for file in labels.keys() - layout.splits}
            splits = GivenSplits(layout.splits | beyond, layout.splits_from)
        listing = self._listing(
            Table(self.source, list(labels)),
            Labels([(name,) for name in labels.values()], origin, notes=layout.notes),
            [*labels, *layout.unlabelled],
            "This is not a class folder",
            splits,
        )
        if layout.wrapper:
            listing.examples = [
                example._replace(key=example.key.removeprefix(layout.wrapper))
                for example in listing.examples
            ]
        return listing

    def _labels_beyond(
        self, table: Table, layout: Layout, classes: dict[tuple[str, ...], str]
    ) -> dict[str, str]:
        """The classes that a table gives to images outside the class folders.

        `classes` gains the folder that each of the table's labels stands for.
        Raises InputError if it seems to hold the labels, and they are not the folders'.
        """
        rows = [row for row, file in enumerate(table.files) if file in layout.labels]
        by_folder = [layout.labels[table.files[row]] for row in rows]
        try:
            labels = labels_of(table, self.tree, self.options) if label_evidence(table) else None
        except InputError:
            labels = None
        if labels and len(set(labels.by_row)) == 1 and not rows:
            return {}  # One label for every image outside is a placeholder.
        if labels and one_to_one([labels.by_row[row] for row in rows], by_folder):
            classes |= {labels.by_row[row]: name for row, name in zip(rows, by_folder, strict=True)}
            outside = {f for f in layout.unlabelled if _split_above(f, layout)}
            pairs = zip(table.files, labels.by_row, strict=True)
            more = {file: classes[own] for file, own in pairs if file in outside and own in classes}
            if rows or more or len(table.files) <= len(layout.labels):
                return more
        is_sure = labels is not None and any(map(is_titled, labels.columns))
        if is_sure or _rivals_folders(table, rows, layout):
            folders = some_of(dict.fromkeys(layout.labels.values()), 3)
            raise InputError(
                f"The folders {folders} and the table {table.name} give different labels. To use "
                "the table, give it as the data or pass --label-column. To use the folders, pass "
                f"--exclude '{Path(table.name).name}'."
            )
        return {}

    def _listing(
        self,
        table: Table,
        labels: Labels,
        files: Sequence[str],
        cause: str,
        by_folder: GivenSplits | None = None,
    ) -> Listing:
        """Add what other tables know of splits and groups, and report the `files` left over."""
        listed = set(table.files)
        tables = [other for other in self.tables if not listed.isdisjoint(other.files)]
        is_split = self.options.split_column != NONE
        by_table = splits_by_table(tables, labels.notes) if is_split else None
        given = _combined(table.files, by_folder, by_table)
        wide = table.with_columns_of(tables)
        listing = listing_of(self.source, self.tree, wide, labels, self.options, given)
        left = (file for file in files if file not in listed)
        listing.problems += unlabelled_folders(self.tree, left, cause)
        if others := [other.name for other in tables if other.name not in listing.reading]:
            listing.notes.append(f"Read for splits and groups only: {some_of(others, 4)}.")
        return listing


def _rivals_folders(table: Table, rows: list[int], layout: Layout) -> bool:
    """Whether a table seems to hold other labels than the class folders that its `rows` are in."""
    by_folder = [layout.labels[table.files[row]] for row in rows]
    # Where the label column is in doubt, any that repeats the folders confirms them.
    named = [c for c in table.columns if hints_at_labels(c) or not c.is_flag]
    echoes = [c for c in named if rows and one_to_one([c.cells[r] for r in rows], by_folder)]
    is_rival = _seems_to_hold_labels(table)
    # Numbered folders are patients or the like if the table says so, or the numbers are long.
    names = set(by_folder) if 2 * len(rows) > len(layout.labels) else set()
    if len(names) > 2 and not any(map(has_own_name, names)):
        are_ids = bool(table.folders) or any(map(may_hold_groups, echoes))
        if are_ids or all(sum(map(str.isdigit, name)) > 2 for name in names):
            is_rival = label_evidence(table) > 0 and any(c.words for c in table.columns)
        if are_ids:
            echoes = [c for c in echoes if hints_at_labels(c) or not c.is_numeric]
            echoes = [c for c in echoes if not may_hold_groups(c)]
    return is_rival and not echoes


def _combined(
    files: list[str], by_folder: GivenSplits | None, by_table: GivenSplits | None
) -> GivenSplits | None:
    """Tables hold out what they list; the folders decide the rest."""
    if by_table is None:
        return by_folder
    if by_folder is None and (splits := splits_in_folders(files)):
        by_folder = GivenSplits(dict(zip(files, splits, strict=True)), "the folders")
    of_file = dict(by_folder.of_file if by_folder else {})
    is_whole = "train" in by_table.of_file.values()
    for file, split in by_table.of_file.items():
        if is_whole or of_file.get(file, "train") == "train":
            of_file[file] = split
    if all(of_file.get(file, "train") != "train" for file in files):
        return by_folder  # A folder with only its test.csv is data without splits.
    if by_folder and any(file not in by_table.of_file for file in files):
        return GivenSplits(of_file, f"{by_table.origin}, and {by_folder.origin}")
    return GivenSplits(of_file, by_table.origin)


def _split_above(file: str, layout: Layout) -> str:
    """The split of a file outside the class folders, or "" if it is outside the splits too."""
    top = file.removeprefix(layout.wrapper).partition("/")[0]
    return (split_in(top) or "") if layout.splits_from else "train"


def _seems_to_hold_labels(table: Table) -> bool:
    """Whether a table's name or titles say that it holds labels, and not only notes."""
    stem = Path(table.name).stem
    is_named = bool(_LABEL_WORDS.intersection(words_of(stem)) or split_in(stem))
    evidence = label_evidence(table)
    return evidence > 1 or (evidence > 0 and (is_named or any(map(hints_at_labels, table.columns))))
