"""Find a table's header and its column of images."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from densenet_keras.data.examples import some_of
from densenet_keras.data.tables.files import ImageFinder, Match
from densenet_keras.data.tables.sheets import WORKBOOK_SUFFIXES, Row
from densenet_keras.errors import InputError
from densenet_keras.images.listing import IMAGE_SUFFIXES

_IMAGE_TITLE = re.compile(r"(image|img|photo|picture|file)s?(file)?(name|path|id|index)?s?|path")
_SAMPLE_ROWS = 200


class Column(NamedTuple):
    title: str
    cells: list[str]

    @property
    def word(self) -> str:
        """The title, without what people vary: case, spaces and punctuation."""
        return _word(self.title)


@dataclass
class Table:
    path: Path
    rows: list[Row]
    columns: list[Column]

    def column(self, title: str, option: str) -> Column:
        """The column that the user named."""
        exact = [column for column in self.columns if column.title == title.strip()]
        found = exact or [column for column in self.columns if column.word == _word(title)]
        if len(found) != 1:
            fault = "several columns" if found else "no column"
            raise self.doubt(f'has {fault} called "{title}"', self.columns, option)
        return found[0]

    def keep_rows(self, is_kept: list[bool]) -> None:
        self.rows = list(compress(self.rows, is_kept))
        for column in self.columns:
            column.cells[:] = compress(column.cells, is_kept)

    def doubt(self, fault: str, columns: list[Column], option: str) -> InputError:
        titles = some_of((column.title for column in columns), most=40)
        return InputError(f"{self.path} {fault}. Pass {option} to choose from {titles}.")


def _word(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.casefold())


def files_by_column(rows: list[Row], find: Callable[[str], list[Match]]) -> dict[int, list[Row]]:
    """The columns that name about as many different files as any, with the rows where they do.

    Counting different files keeps a label "1" from passing for the file 1.jpg.
    """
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


def make_table(path: Path, rows: list[Row], naming_files: dict[int, list[Row]]) -> Table:
    """Set the header apart from the titles above it and the data below. It may be absent."""
    index, named = max(naming_files.items(), key=lambda item: _has_suffix(item[1][0].cell(item[0])))
    above = [row for row in rows if row.number < named[0].number]
    header = _header(above, index)
    if header is None:
        first = named[0]
        rows = [row for row in rows if row.number >= first.number or _is_data(row, index)]
        titles = [str(number) for number in range(1, len(first.cells) + 1)]
    else:
        rows = [row for row in rows if row.number > header.number and row.cells != header.cells]
        titles = header.cells
    for row in rows:
        if any(row.cells[len(titles) :]) and path.suffix.lower() not in WORKBOOK_SUFFIXES:
            raise InputError(
                f"{path}, row {row.number} has more cells than the table has columns: "
                f"{some_of(row.cells)}. Put quotes around a cell that holds several labels."
            )
    width = max(len(titles), index + 1)
    titles = [*titles, *[""] * (width - len(titles))]
    columns = [Column(title, [row.cell(i) for row in rows]) for i, title in enumerate(titles)]
    return Table(path, rows, columns)


def _header(above: list[Row], index: int) -> Row | None:
    """Of the rows above the first file found, the last that does not name a missing file."""
    titled = [row for row in above if _IMAGE_TITLE.fullmatch(_word(row.cell(index)))]
    wordy = [row for row in above if not _is_data(row, index)]
    # A lone cell is a title or a remark, unless it stands over the labels beside an index.
    wide = [row for row in wordy if any(row.cells[1:])]
    return next(reversed([row for row in titled if row in wide] or wide or titled), None)


def _is_data(row: Row, index: int) -> bool:
    cell = row.cell(index)
    return _has_suffix(cell) or (" " not in cell and any(map(str.isdigit, cell)))


def _has_suffix(cell: str) -> bool:
    return f".{cell.rpartition('.')[2].lower()}" in IMAGE_SUFFIXES and "." in cell


def image_column(table: Table, candidates: list[Column], finder: ImageFinder) -> Column:
    """The obvious one among the columns that name files."""
    in_full = [column for column in candidates if any(map(_has_suffix, column.cells))]
    candidates = in_full or candidates
    titled = [column for column in candidates if _IMAGE_TITLE.fullmatch(column.word)]
    candidates = titled or [column for column in candidates if column.word == "id"] or candidates
    if len(candidates) == 1:
        return candidates[0]
    # A name and a path may both be given; the path is the surer.
    longest = max(candidates, key=lambda column: sum(map(len, column.cells)))
    for column in candidates:
        for own, other in zip(column.cells[:_SAMPLE_ROWS], longest.cells, strict=False):
            files = [{match.relative for match in finder.anywhere(cell)} for cell in (own, other)]
            if all(files) and files[0].isdisjoint(files[1]):
                raise table.doubt("names images in several columns", candidates, "--image-column")
    return longest
