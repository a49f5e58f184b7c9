"""Put a table's labels, splits and groups together as a listing."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from densenet_keras.data.examples import Example, Listing, some_of
from densenet_keras.data.options import NONE, DataOptions
from densenet_keras.data.paths import Tree, splits_in_folders, splits_in_names, unlabelled_folders
from densenet_keras.data.tables.files import ImageFinder
from densenet_keras.data.tables.group_columns import read_groups
from densenet_keras.data.tables.label_columns import is_titled, label_columns, titles_in
from densenet_keras.data.tables.labels import Labels, labels_in_paths, read_labels
from densenet_keras.data.tables.opening import open_table
from densenet_keras.data.tables.sheets import is_frame, read_frame, read_sheets
from densenet_keras.data.tables.split_columns import read_splits
from densenet_keras.data.tables.table import Column, Table
from densenet_keras.errors import InputError

# So many test rows with one and the same cell are placeholders, and not labels.
_PLACEHOLDER_ROWS = 6


class GivenSplits(NamedTuple):
    """Splits that are known from outside a table's columns."""

    of_file: Mapping[str, str]
    origin: str


def read_table(source: Path | Any, options: DataOptions) -> Listing:
    """Read a table's file, or a pandas DataFrame."""
    if is_frame(source):
        name, sheets, folder = "the DataFrame", [read_frame(source)], Path()
    else:
        name, sheets, folder = str(source), read_sheets(source), source.parent
    tree = tree_at(folder, options)
    table = open_table(name, sheets, ImageFinder(tree), options.image_column)
    return listing_of(name, tree, table, labels_of(table, tree, options), options)


def tree_at(folder: Path, options: DataOptions) -> Tree:
    root = Path(options.root or folder).expanduser()
    if not root.is_dir():
        raise InputError(f"--root {root} is not a folder. Give the one that holds the images.")
    return Tree(root, options.globs)


def labels_of(table: Table, tree: Tree, options: DataOptions) -> Labels:
    if options.label_pattern:
        return labels_in_paths(options.label_pattern, [*map(tree.below, table.files)])
    return read_labels(table, label_columns_of(table, options), options)


def label_columns_of(table: Table, options: DataOptions) -> list[Column]:
    named = [title for title in (options.group_column, options.split_column) if title]
    taken = [column for title in named for column in table.find(title)]
    spare = [column for column in table.columns if column not in taken]
    return label_columns(table, spare, options.label_column)


def has_label_columns(table: Table, wanted: str | Sequence[str]) -> bool:
    return any(map(table.find, titles_in(table, wanted)))


def listing_of(
    source: str,
    tree: Tree,
    table: Table,
    labels: Labels,
    options: DataOptions,
    given: GivenSplits | None = None,
) -> Listing:
    listing = Listing(source, [], labels.multi_label, labels.class_names, list(table.problems))
    listing.labels_from, listing.has_columns = labels.origin, bool(table.columns or table.places)
    listing.notes = list(labels.notes)
    spare = [column for column in table.columns if column not in labels.columns]
    paths = [*map(tree.below, table.files)]
    splits, listing.splits_from = _splits(table, paths, spare, labels, options, given)
    ignored = labels.ignored or [()] * len(paths)
    rows = zip(table.files, labels.by_row, splits, ignored, table.records(), strict=True)
    for file, names, split, unknown, record in rows:
        name = file if file in table.held else tree.full(file)
        image = table.held.get(file, name)
        listing.examples.append(Example(name, file, image, names, split, None, unknown, record))

    read_groups(listing, table, spare, paths, options)

    withheld = _withheld_splits(labels, splits)
    unlabelled = [example.key for example in listing.examples if example.split in withheld]
    listing.problems += unlabelled_folders(tree, unlabelled, "Their split has no labels")
    # A repeated row counts once.
    distinct = {(e.key, e.labels, e.split): e for e in listing.examples if e.split not in withheld}
    listing.examples = list(distinct.values())
    listing.notes += tree.exclusion_notes()
    return listing


def _splits(
    table: Table,
    paths: list[str],
    spare: list[Column],
    labels: Labels,
    options: DataOptions,
    given: GivenSplits | None,
) -> tuple[list[str], str | None]:
    """A column comes first, then what the caller knows, then the folders that the files are in."""
    nothing = ["train"] * len(paths), None
    if options.split_column == NONE:
        return nothing
    outside: tuple[list[str], str | None] = nothing
    if given:
        outside = [given.of_file.get(file, "train") for file in table.files], given.origin
    elif (by_folder := splits_in_folders(paths)) and _share_a_class(by_folder, labels):
        outside = by_folder, "the folders that the images are in"
    elif (by_name := splits_in_names(paths)) and _share_a_class(by_name, labels):
        outside = by_name, "the first word of the files' names"
    if not (spare or (options.split_column and table.columns)):
        return outside
    has_own_labels = len(labels.columns) < 2 and all(map(is_titled, labels.columns))
    splits, columns = read_splits(table, spare, options.split_column, has_own_labels)
    if not columns:
        return outside
    origin = f"the column {some_of(column.title for column in columns)}"
    # A column that only carves validation out of training leaves a test table or folder as it is.
    if kept := set(outside[0]) - {"train", *splits}:
        pairs = zip(outside[0], splits, strict=True)
        return [a if a in kept else b for a, b in pairs], f"{origin}, and {outside[1]}"
    return splits, origin


def _share_a_class(splits: list[str], labels: Labels) -> bool:
    """Folders called "valid" and "invalid" are classes, and then no class is on both sides."""
    sides: dict[bool, set[str]] = {True: set(), False: set()}
    for split, names in zip(splits, labels.by_row, strict=True):
        sides[split == "train"].update(names)
    return not sides[False] or not sides[True].isdisjoint(sides[False])


def _withheld_splits(labels: Labels, splits: list[str]) -> set[str]:
    """The splits whose label cells are all blank, or all one placeholder, as in a competition."""
    withheld = set()
    for split in set(splits) - {"train"} if labels.columns and "train" in splits else ():
        rows = [row for row, own in enumerate(splits) if own == split]
        cells = {column.cells[row] for column in labels.columns for row in rows}
        is_filler = split == "test" and len(rows) >= _PLACEHOLDER_ROWS and len(cells) == 1
        if cells == {""} or is_filler:
            withheld.add(split)
    return withheld
