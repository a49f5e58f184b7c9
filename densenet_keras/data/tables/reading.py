"""Put a table's columns together as examples."""

from pathlib import Path

from densenet_keras.data.examples import Example, Listing, Problem, some_of, split_named
from densenet_keras.data.options import DataOptions
from densenet_keras.data.tables.columns import (
    Column,
    Table,
    files_by_column,
    image_column,
    make_table,
)
from densenet_keras.data.tables.files import ImageFinder, locate
from densenet_keras.data.tables.labels import read_labels
from densenet_keras.data.tables.sheets import Row, read_sheets
from densenet_keras.errors import InputError

_SPLIT_TITLES = ("split", "set", "subset", "partition", "datasplit", "dataset")


def read_table(path: Path, options: DataOptions) -> Listing:
    root = Path(options.root or path.parent).expanduser()
    if not root.is_dir():
        raise InputError(f"--root {root} is not a folder. Give the one that holds the images.")
    finder = ImageFinder(root)
    rows, naming_files = _sheet_with_files(path, finder)
    table = make_table(path, rows, naming_files)
    with_files = [table.columns[index] for index in naming_files if index < len(table.columns)]
    images = (
        table.column(options.image_column, "--image-column")
        if options.image_column
        else image_column(table, with_files, finder)
    )
    files = locate(path, finder, images.cells, [row.cells for row in table.rows])
    problems = [
        _missing(path, row, cell, root)
        for row, cell, file in zip(table.rows, images.cells, files, strict=True)
        if file is None
    ]
    if len(problems) == len(files):
        raise InputError(problems[0].message)
    # Rows without a file, such as a line of totals, have no say in what the columns mean.
    table.keep_rows([file is not None for file in files])

    groups = table.column(options.group_column, "--group-column") if options.group_column else None
    problems += _rows_without_group(table, groups) if groups else []
    splits = _split_column(table, options)
    spare = [c for c in table.columns if all(c is not used for used in (images, groups, splits))]
    labels = read_labels(table, spare, options.label_column, options.label_separator)
    examples: dict[Example, None] = {}  # A set in order, so that a repeated row counts once.
    for index, file in enumerate(filter(None, files)):
        name = str(root / file)
        split = split_named(splits.cells[index]) if splits else None
        group = groups.cells[index].casefold() if groups else None
        example = Example(name, file, name, labels.by_row[index], split or "train", group or None)
        examples[example] = None
    return Listing(str(path), list(examples), labels.multi_label, labels.class_names, problems)


def _sheet_with_files(path: Path, finder: ImageFinder) -> tuple[list[Row], dict[int, list[Row]]]:
    """The rows of the sheet that names image files, and the columns that do so."""
    sheets = read_sheets(path)
    # Searching below the root costs a walk through it, which exact paths can do without.
    for find in (finder.as_written, finder.anywhere):
        found = {name: files_by_column(rows, find) for name, rows in sheets.items()}
        names = [name for name in sheets if any(len(rows) > 1 for rows in found[name].values())]
        names = names or [name for name in sheets if found[name] and find == finder.anywhere]
        if len(names) > 1:
            raise InputError(
                f"{path} names images on several sheets: {some_of(names)}. Put them on one, with "
                'a "split" column if they are train and test.'
            )
        if names:
            return sheets[names[0]], found[names[0]]
    first = next((rows[:2] for rows in sheets.values() if rows), None)
    if first is None:
        raise InputError(f"{path} is empty. Give it a column of image files and one of labels.")
    raise InputError(
        f"No column of {path} names an image in {finder.root} or below it. The table begins "
        f"{some_of(cell for row in first for cell in row.cells)}. Pass --root with the folder "
        "that holds the images."
    )


def _rows_without_group(table: Table, groups: Column) -> list[Problem]:
    blank = [row for row, cell in zip(table.rows, groups.cells, strict=True) if not cell]
    named = [cell.casefold() for cell in groups.cells if cell]
    if not blank:
        return []
    message = f'{table.path}, row {blank[0].number} has no "{groups.title}"'
    if len(set(named)) == len(named):  # No id repeats, so the groups must be in the blanks.
        raise InputError(
            f"{message}, and no two rows share one, as happens with merged cells. Write each "
            "image's group on its own row, or leave out --group-column."
        )
    message += f" (rows with none: {len(blank):,}). Each counts as a group of its own."
    return [Problem(str(table.path), "no_group", message)]


def _split_column(table: Table, options: DataOptions) -> Column | None:
    """The column, if any, that says train, val or test."""
    for column in table.columns:
        splits = {split_named(cell) for cell in set(column.cells) if cell}
        is_titled = column.word in _SPLIT_TITLES and bool(splits - {None})
        is_plain = None not in splits and "train" in splits and len(splits) > 1
        if column.title == options.label_column or not (is_titled or is_plain):
            continue
        for row, cell in zip(table.rows, column.cells, strict=True):
            if cell and not split_named(cell):
                raise InputError(
                    f'{table.path}, row {row.number}: "{cell}" in the column "{column.title}" is '
                    "not a split. Write train, val or test."
                )
        return column
    return None


def _missing(path: Path, row: Row, cell: str, root: Path) -> Problem:
    if not cell:
        return Problem(str(path), "missing", f"{path}, row {row.number} names no file.")
    message = (
        f"{path}, row {row.number}: {cell} does not exist. Paths start from {root}; pass --root "
        "to change that."
    )
    return Problem(cell, "missing", message)
