"""Writing predictions to files as they come, in constant memory."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np

from densenet_keras.errors import InputError
from densenet_keras.predictions import cells_of, printable
from densenet_keras.spec import Prediction

type Write = Callable[[Prediction], None]


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` once it is whole."""
    if path.exists():  # It may be the user's table of labels.
        raise InputError(f"{path} already exists, and is never replaced. Name a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)


@contextmanager
def csv_writer(path: Path, top: int | None = None) -> Iterator[Write]:
    """A row for each image: its best classes and their scores, or its error."""
    with new_file(path) as partial, TemporaryFile("w+", encoding="utf-8", newline="") as body:
        # The columns are known only at the end: a server may change its version.
        columns: list[str] = []
        rows = csv.writer(body)

        def write(prediction: Prediction) -> None:
            cells = cells_of(prediction, top)
            columns.extend(name for name in cells if name not in columns)
            values = (cells.get(name, "") for name in columns)
            rows.writerow(map(_as_cell, (prediction.file, prediction.error or "", *values)))

        yield write
        body.seek(0)
        # Without the byte-order mark, Excel misreads names that are not ASCII.
        with partial.open("w", encoding="utf-8-sig", newline="") as file:
            table = csv.writer(file)
            table.writerow(["file", *columns, "error"])
            for name, error, *cells in csv.reader(body):
                table.writerow([name, *cells, *[""] * (len(columns) - len(cells)), error])


def _as_cell(value: str | float | bool) -> str:
    if isinstance(value, str):
        return as_text(value)
    return f"{value:.6f}" if isinstance(value, float) else str(value).lower()


def as_text(text: str | None) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = printable(text or "")
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula else text


@contextmanager
def embedding_writer(path: Path) -> Iterator[Write]:
    """A `.npy` array with a row for each image, in order. A bad image's row is NaN."""
    with new_file(path) as partial, TemporaryFile(dir=partial.parent) as values:
        sizes: list[int] = []

        def write(prediction: Prediction) -> None:
            row = np.array(prediction.embedding or (), np.float32)
            values.write(row.tobytes())
            sizes.append(row.nbytes)

        yield write
        values.seek(0)
        blank = np.full(max(sizes, default=0) // 4, np.nan, np.float32)
        header = {
            "descr": blank.dtype.str,
            "fortran_order": False,
            "shape": (len(sizes), len(blank)),
        }
        with partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(values.read(size) or blank.tobytes() for size in sizes)
