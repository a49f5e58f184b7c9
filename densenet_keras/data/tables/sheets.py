"""Turn a table of any format into rows of text."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from densenet_keras.data.scratch import Scratch
from densenet_keras.errors import InputError
from densenet_keras.images.listing import IMAGE_SUFFIXES

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_JSON_SUFFIXES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *_JSON_SUFFIXES, *_WORKBOOK_SUFFIXES)
_DIALECT_LINES = 200
_DIALECT_CHARACTERS = 20_000
_PARQUET_BATCH = 256
_FLOAT = re.compile(r"-?\d+\.0+|-?\d(\.\d+)?[eE]\+\d\d")


class Row(NamedTuple):
    """`number` counts from 1, as an editor or a spreadsheet shows it."""

    number: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass
class Sheet:
    """The rows that are not empty."""

    name: str
    rows: list[Row]
    # Set by the formats that name their columns. In the others, a row may or may not be a header.
    titles: list[str] | None = None
    # Only in text can a stray delimiter push cells out of their columns.
    is_text: bool = False
    # Images that are in the table itself, by the name that stands in their cell.
    held: dict[str, Any] = field(default_factory=dict)


def is_frame(source: Any) -> bool:
    """Whether this is a pandas DataFrame, without the wait for importing pandas."""
    return hasattr(source, "itertuples")


def has_image_suffix(cell: str) -> bool:
    return "." in cell and f".{cell.rpartition('.')[2].lower()}" in IMAGE_SUFFIXES


def read_sheets(path: Path, most_rows: int | None = None) -> list[Sheet]:
    """Every sheet of a workbook, or the one that other files are."""
    suffix = path.suffix.lower()
    try:
        if suffix in _WORKBOOK_SUFFIXES:
            return _read_workbook(path, most_rows)
        if suffix == ".parquet":
            return [_read_parquet(path, most_rows)]
        with path.open(encoding="utf-8-sig") as file:
            text = "".join(islice(file, most_rows))
        return [_read_json_lines(text) if suffix in _JSON_SUFFIXES else _read_text(text)]
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or xlsx.') from error
    except Exception as error:  # Each format's library has exceptions of its own.
        raise InputError(f"{path} cannot be read as a table ({error}). Save it again.") from error


def read_frame(frame: Any) -> Sheet:
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":  # It may hold the files.
        frame = frame.reset_index(allow_duplicates=True)
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    return _typed_sheet([*map(str, frame.columns)], rows, "image", lambda image: image)


def _read_json_lines(text: str) -> Sheet:
    import pandas as pd

    # Left to itself, pandas would turn the id "007" into a number.
    return read_frame(pd.read_json(io.StringIO(text), lines=True, dtype=False, precise_float=True))


def _read_parquet(path: Path, most_rows: int | None) -> Sheet:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        schema, scratch = file.schema_arrow, Scratch.on_disk()
        names = _hugging_face_classes(schema.metadata or {})

        def rows() -> Iterator[list[Any]]:
            for batch in file.iter_batches(_PARQUET_BATCH):
                for row in batch.to_pylist():
                    yield [_named(value, names.get(title)) for title, value in row.items()]

        def put_aside(image: bytes) -> Callable[[], bytes]:
            return partial(scratch.read, scratch.append(image), len(image))

        return _typed_sheet(schema.names, islice(rows(), most_rows), f"{path} image", put_aside)


def _hugging_face_classes(metadata: Mapping[bytes, bytes]) -> dict[str, list[str]]:
    """Hugging Face stores labels as numbers, and their names with the schema."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    inner = {t: f.get("feature", f) for t, f in features.items() if isinstance(f, dict)}
    return {title: feature["names"] for title, feature in inner.items() if "names" in feature}


def _named(value: Any, names: list[str] | None) -> Any:
    if names is None or value is None:
        return value
    if isinstance(value, list):
        return [_named(one, names) for one in value]
    return names[value] if value >= 0 else None  # -1 is a withheld label.


def _typed_sheet(
    titles: list[str], rows: Iterable[Sequence[Any]], prefix: str, keep: Callable[[Any], Any]
) -> Sheet:
    """A sheet from cells that may hold lists or whole images."""
    sheet = Sheet("", [], [title.strip() for title in titles])

    def cell(value: Any) -> str:
        if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
            value = value["bytes"] or value["path"]
        if isinstance(value, bytes | Image.Image) or getattr(value, "ndim", 0) > 1:
            name = f"{prefix} {len(sheet.held)}"
            sheet.held[name] = keep(value)
            return name
        if isinstance(value, np.ndarray | set):
            value = value.tolist() if isinstance(value, np.ndarray) else sorted(value)
        if isinstance(value, list | tuple | dict):
            return json.dumps(value, ensure_ascii=False, default=str)
        return "" if value is None else _tidy(str(value))

    numbered = (Row(number, [*map(cell, values)]) for number, values in enumerate(rows, start=1))
    sheet.rows = [row for row in numbered if any(row.cells)]
    return sheet


def _read_workbook(path: Path, most_rows: int | None) -> list[Sheet]:
    import openpyxl

    sheets = []
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong size, which would lose rows.
            numbered = enumerate(map(_filled, islice(sheet.values, most_rows)), start=1)
            filled = {number: cells for number, cells in numbered if cells}
            used = sorted({column for cells in filled.values() for column in cells})
            rows = [Row(n, [cells.get(i, "") for i in used]) for n, cells in filled.items()]
            sheets.append(Sheet(sheet.title, rows))
    return sheets


def _filled(values: Sequence[Any]) -> dict[int, str]:
    """The cells that hold text, by column. Mere formatting can make a row 16,384 cells long."""
    present = ((column, value) for column, value in enumerate(values) if value is not None)
    cells = islice(present, len(values) - values.count(None))
    return {column: text for column, value in cells if (text := _tidy(str(value)))}


def _read_text(text: str) -> Sheet:
    import clevercsv

    lines = [*filter(None, text[:_DIALECT_CHARACTERS].split("\n")[:_DIALECT_LINES])]
    # Commas may be in every cell of a table, but tabs hardly are.
    delimiters = "\t" if all("\t" in line for line in lines[:-1] or lines) else ",;\t"
    # Only the delimiter is taken: backslashes in paths would pass for an escape character.
    sample = "\n".join(lines).replace("\\", "/")
    dialect = clevercsv.Detector().detect(sample, delimiters=delimiters) if sample else None
    rows = _divided(text, (dialect and dialect.delimiter) or ",")
    return Sheet("", _by_spaces(text) if _is_spaced(rows) else rows, is_text=True)


def _divided(text: str, delimiter: str) -> list[Row]:
    lines = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = (Row(number, [*map(_tidy, cells)]) for number, cells in enumerate(lines, start=1))
    return [row for row in rows if any(row.cells)]


def _is_spaced(rows: list[Row]) -> bool:
    """Whether most lines are like "cat/1.jpg 0", which is not one file's name with a space."""

    def is_spaced(row: Row) -> bool:
        first, *rest = row.cells[0].split(" ")
        if any(map(has_image_suffix, [first, *rest][:-1])):
            return True
        is_numbered = first.isdigit() and "/" in row.cells[0]
        is_one_name = has_image_suffix(row.cells[0]) and not is_numbered
        return len(row.cells) == 1 and bool(rest) and not is_one_name

    sample = rows[:_DIALECT_LINES]
    return 2 * sum(map(is_spaced, sample)) > len(sample)


def _by_spaces(text: str) -> list[Row]:
    """Lines divided by spaces, where a file's name or a label may hold spaces too."""
    rows = []
    for number, cells in _divided(text, " "):
        if not cells[0].startswith("#"):
            words = [*filter(None, cells)]
            end = next((i for i, word in enumerate(words[:-1]) if has_image_suffix(word)), 0)
            end = 0 if words[0].isdigit() else end  # A running number stands before the file.
            rows.append(Row(number, [" ".join(words[: end + 1]), *words[end + 1 :]]))
    named = [row for row in rows if has_image_suffix(row.cells[0])] or rows[1:] or rows
    widths = Counter(len(row.cells) for row in named)
    has_titles = bool(rows) and rows[0] is not named[0] and len(rows[0].cells) in widths
    has_numbers = any(cell.lstrip("-")[:1].isdigit() for row in named for cell in row.cells[1:])
    if len(widths) == 1 and (has_titles or has_numbers):
        return rows
    return [Row(number, [cells[0], " ".join(cells[1:])]) for number, cells in rows]


@lru_cache(4096)  # Most cells repeat, and then share one string.
def _tidy(text: str) -> str:
    text = text.strip()
    # Spreadsheets, pandas and NumPy write the whole number 1 as 1.0 or 1.000e+00.
    return str(int(float(text))) if _FLOAT.fullmatch(text) and float(text).is_integer() else text
