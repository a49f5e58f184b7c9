"""Turn a CSV, TSV or xlsx file into rows of text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from densenet_keras.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
_DIALECT_LINES = 200
_FLOAT = re.compile(r"-?\d+\.0+|-?\d(\.\d+)?[eE]\+\d\d")


class Row(NamedTuple):
    """`number` counts from 1, as an editor or a spreadsheet shows it."""

    number: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_sheets(path: Path) -> dict[str, list[Row]]:
    """The rows that are not empty, by sheet. A text file is one sheet."""
    try:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return _read_workbook(path)
        return {path.name: _read_text(path.read_text(encoding="utf-8-sig"))}
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or xlsx.') from error
    except Exception as error:  # A broken workbook fails in zipfile, the XML parser or openpyxl.
        raise InputError(f"{path} cannot be read as a table ({error}). Save it again.") from error


def _read_text(text: str) -> list[Row]:
    import clevercsv

    sample = "\n".join(line for line in text.split("\n", _DIALECT_LINES)[:_DIALECT_LINES] if line)
    # Only the delimiter is taken: backslashes in paths would pass for an escape character.
    dialect = clevercsv.Detector().detect(sample.replace("\\", "/"), delimiters=",;\t")
    delimiter = (dialect and dialect.delimiter) or ","
    return _rows(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))


def _read_workbook(path: Path) -> dict[str, list[Row]]:
    import openpyxl

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong size, which would lose rows.
        return {sheet.title: _rows(sheet.values) for sheet in workbook.worksheets}


def _rows(lines: Iterable[Sequence[object]]) -> list[Row]:
    rows = (Row(number, [*map(_text, values)]) for number, values in enumerate(lines, start=1))
    return [row for row in rows if any(row.cells)]


def _text(value: object) -> str:
    text = "" if value is None else str(value).strip()
    # Spreadsheets, pandas and NumPy write the whole number 1 as 1.0 or 1.000e+00.
    return str(int(float(text))) if _FLOAT.fullmatch(text) and float(text).is_integer() else text
