"""Find a table's sheet, its header and its column of images, and give each row its file."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import zip_longest

from densenet_keras.data.examples import Problem, some_of
from densenet_keras.data.tables.files import ImageFinder, Matches, settle
from densenet_keras.data.tables.sheets import Row, Sheet, has_image_suffix
from densenet_keras.data.tables.table import Column, Table
from densenet_keras.errors import InputError

type Find = Callable[[str], Matches]
# By column, the sampled rows in which it names a file.
type Hits = dict[int, list[Row]]

_IMAGE_TITLE = re.compile(
    r"(image|img|photo|picture|file)s?(file)?(name|path|id|index)?s?|path|folder"
)
_SAMPLE_ROWS = 200


class NamesNoImage(InputError):
    """The table is about something else, or its images are not below the root."""


def open_table(
    name: str, sheets: list[Sheet], finder: ImageFinder, image_column: str | None, base: str = ""
) -> Table:
    """`base` is the table's own folder below the root, where its paths are tried first."""
    held = {key: image for sheet in sheets for key, image in sheet.held.items()}

    def as_written(cell: str) -> Matches:
        return (cell,) if cell in held else finder.as_written(cell, base)

    def anywhere(cell: str) -> Matches:
        return as_written(cell) or finder.files(cell)

    as_folder = finder.folders
    sheet, hits, find = _sheet_with_files(name, sheets, finder, [as_written, anywhere, as_folder])
    find = anywhere if find is as_written else find
    table = _with_header(name, sheet, hits)
    if image_column:
        images = table.column(image_column, "--image-column")
    else:
        named = [table.columns[index] for index in hits if index < len(table.columns)]
        images = _image_column(table, named, find)
    table.columns.remove(images)
    matches = [find(cell) if cell else () for cell in images.cells]
    others = [column.cells for column in table.columns]
    paths = settle(name, base, finder.tree, images.cells, matches, others)
    table.held = held
    table.problems = [
        _missing(name, number, cell, finder)
        for (_, number), cell, path in zip(table.places, images.cells, paths, strict=True)
        if path is None and not finder.tree.excludes(cell)
    ]
    # Rows without a file, such as a line of totals, have no say in what the columns mean.
    found = [
        (row, path, file)
        for row, path in enumerate(paths)
        if path
        for file in (finder.images_in[path] if find is as_folder else (path,))
        if not finder.tree.excludes(file)
    ]
    if not found:
        excluded = f"--exclude leaves out every image of {name}. Narrow it."
        raise NamesNoImage(table.problems[0].message if table.problems else excluded)
    table = table.take([row for row, _, _ in found])
    table.files = [file for _, _, file in found]
    table.folders = [path for _, path, _ in found] if find is as_folder else None
    return table


def names_images(sheets: list[Sheet], finder: ImageFinder) -> bool:
    """A quick look at the start of a large table, before all of it is read."""
    finds = (finder.as_written, finder.files, finder.folders)
    return any(sheet.held or _hits(sheet.rows, find) for find in finds for sheet in sheets)


def _sheet_with_files(
    name: str, sheets: list[Sheet], finder: ImageFinder, finds: Sequence[Find]
) -> tuple[Sheet, Hits, Find]:
    """Each way of finding costs more than the last, and one chance hit does not end the search."""
    lone = None
    for find in finds:
        found = [(sheet, hits, find) for sheet in sheets if (hits := _hits(sheet.rows, find))]
        sure = [one for one in found if any(len(rows) > 1 for rows in one[1].values())]
        if lone and find is finds[-1] and has_image_suffix(_first_hit(lone[1])):
            break
        if len(sure) > 1:
            raise InputError(
                f"{name} names images on several sheets: {some_of(one[0].name for one in sure)}. "
                'Put them on one, with a "split" column if they are train and test.'
            )
        if sure:
            sheet, hits, _ = sure[0]
            # Where each row names a folder of its own, a label "1" is not that folder's 1.jpg.
            most = min(len(sheet.rows) - 1, _SAMPLE_ROWS - 1)
            if 2 * max(map(len, hits.values())) <= most and not has_image_suffix(_first_hit(hits)):
                folders = _hits(sheet.rows[:_SAMPLE_ROWS], finds[-1])
                if any(len(rows) >= most for rows in folders.values()):
                    return sheet, folders, finds[-1]
            return sure[0]
        lone = found[0] if found else lone
    if lone:
        return lone
    first = next((sheet.rows[:2] for sheet in sheets if sheet.rows), None)
    if first is None:
        raise NamesNoImage(f"{name} is empty. Give it a column of image files and one of labels.")
    if len(first) == 1 and not any(map(has_image_suffix, first[0].cells)):
        raise NamesNoImage(f"{name} has no rows below its header. Add one for each image.")
    raise NamesNoImage(
        f"No column of {name} names an image in {finder.tree.root} or below it. The table begins "
        f"{some_of(cell[:80] for row in first for cell in row.cells)}. Pass --root with the "
        "folder that holds the images."
    )


def _hits(rows: list[Row], find: Find) -> Hits:
    """The columns that name about as many different files as any.

    Counting different files keeps a label "1" from passing for the file 1.jpg.
    """
    find = cache(find)
    sample = rows[:_SAMPLE_ROWS] + rows[_SAMPLE_ROWS :: len(rows) // _SAMPLE_ROWS + 1]
    hits: dict[int, dict[str, Row]] = {}
    for row in sample:
        for index, cell in enumerate(row.cells):
            if cell and find(cell):
                hits.setdefault(index, {}).setdefault(cell, row)
    most = max(map(len, hits.values()), default=0)
    return {
        index: list(hits[index].values()) for index in sorted(hits) if 2 * len(hits[index]) > most
    }


def _first_hit(hits: Hits) -> str:
    return max((rows[0].cell(index) for index, rows in hits.items()), key=has_image_suffix)


def _with_header(name: str, sheet: Sheet, hits: Hits) -> Table:
    """Set the header apart from the titles above it and the data below. It may be absent."""
    rows, titles = sheet.rows, sheet.titles
    index, (first, *_) = max(hits.items(), key=lambda hit: has_image_suffix(hit[1][0].cell(hit[0])))
    if titles is None:
        header = _header([row for row in rows if row.number < first.number], index)
        if header is None:
            rows = [row for row in rows if row.number >= first.number or _is_data(row, index)]
            titles = [str(number) for number in range(1, len(first.cells) + 1)]
        else:
            rows = [row for row in rows if row.number > header.number and row.cells != header.cells]
            titles = header.cells
            # R, among others, writes no title over the rows' names.
            is_shifted = index == 0 and not _is_image_title(titles[0]) and len(titles) > 1
            if is_shifted and all(len(row.cells) == len(titles) + 1 for row in rows):
                titles = ["", *titles]
    for row in rows if sheet.is_text else ():
        if any(row.cells[len(titles) :]):
            raise InputError(
                f"{name}, row {row.number} has more cells than the table has columns: "
                f"{some_of(row.cells)}. Put quotes around a cell that holds several labels."
            )
    by_column = zip_longest(titles, *(row.cells for row in rows), fillvalue="")
    columns = [Column(title, cells) for title, *cells in by_column]
    return Table(name, [], columns, [(name, row.number) for row in rows])


def _is_image_title(title: str) -> bool:
    return bool(_IMAGE_TITLE.fullmatch(Column(title, []).word))


def _header(above: list[Row], index: int) -> Row | None:
    """Of the rows above the first file found, the last that does not name a missing file."""
    titled = [row for row in above if _is_image_title(row.cell(index))]
    # A lone cell is a title or a remark, unless it stands over the labels beside an index.
    wide = [row for row in above if any(row.cells[1:]) and not _is_data(row, index)]
    wide = wide or [row for row in above if _is_all_words(row)]
    return next(reversed([row for row in titled if row in wide] or wide or titled), None)


def _is_data(row: Row, index: int) -> bool:
    cell = row.cell(index)
    return has_image_suffix(cell) or (" " not in cell and any(map(str.isdigit, cell)))


def _is_all_words(row: Row) -> bool:
    """A header may have digits over the files, as in "Scan21ID,grade", but no number or file."""
    cells = [*filter(None, row.cells)]
    is_wordy = all(re.search(r"[^\W\d]{2}", cell) and not has_image_suffix(cell) for cell in cells)
    is_titled = bool(re.search(r"(?i)id$|name$", row.cells[0])) or len(cells) > 3
    return len(cells) > 1 and is_wordy and is_titled


def _image_column(table: Table, candidates: list[Column], find: Find) -> Column:
    """The obvious one among the columns that name files."""
    in_full = [column for column in candidates if any(map(has_image_suffix, column.cells))]
    candidates = in_full or candidates
    titled = [column for column in candidates if _is_image_title(column.title)]
    candidates = titled or [column for column in candidates if column.word == "id"] or candidates
    if len(candidates) == 1:
        return candidates[0]
    # A name and a path may both be given; the path is the surer.
    longest = max(candidates, key=lambda column: sum(map(len, column.cells)))
    for column in candidates:
        for own, other in zip(column.cells[:_SAMPLE_ROWS], longest.cells, strict=False):
            if (mine := find(own)) and (theirs := find(other)) and set(theirs).isdisjoint(mine):
                raise table.doubt("names images in several columns", candidates, "--image-column")
    return longest


def _missing(name: str, number: int, cell: str, finder: ImageFinder) -> Problem:
    if not cell:
        return Problem(name, "missing", f"{name}, row {number} names no file.")
    message = (
        f"{name}, row {number}: {cell} does not exist. Paths start from {finder.tree.root}; pass "
        "--root to change that."
    )
    return Problem(cell, "missing", message)
