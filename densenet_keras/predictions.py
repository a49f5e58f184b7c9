"""Many predictions as a table: in a notebook, in pandas and in a CSV file."""

from html import escape
from itertools import compress
from typing import TYPE_CHECKING, Any

from densenet_keras.spec import Prediction

if TYPE_CHECKING:
    import pandas

_ROWS_SHOWN = 20
_FACTS = ("exit", "unfamiliar", "unsure", "version")


def cells_of(prediction: Prediction, top: int | None = None) -> dict[str, Any]:
    """A prediction's part of a row, by column. An unreadable image has none."""
    cells: dict[str, Any] = {}
    if prediction.selected is not None:
        cells["selected"] = "|".join(compress(prediction.classes, prediction.selected))
    best = zip(prediction.classes[:top], prediction.scores, strict=False)
    for rank, (name, score) in enumerate(best, 1):
        cells |= {f"class_{rank}": name, f"score_{rank}": score}
    facts = {name: getattr(prediction, name) for name in _FACTS}
    return cells | {name: value for name, value in facts.items() if value is not None}


def printable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


class Predictions(list[Prediction]):
    """What `predict` returns: a list with an item for each image. A notebook shows a table."""

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each image, with the columns of `predict --csv`, and any `embedding`."""
        import pandas

        columns, rows = _table(self)
        frame = pandas.DataFrame(rows, columns=columns)
        if any(one.embedding for one in self):
            frame["embedding"] = [one.embedding for one in self]
        # These types allow for an unreadable image's missing value.
        facts = frame.columns.intersection(_FACTS)
        return frame.assign(**frame[facts].convert_dtypes())

    def _repr_html_(self) -> str:
        columns, rows = _table(self[:_ROWS_SHOWN], top=3)
        columns = [name for name in columns if any(row.get(name) is not None for row in rows)]
        lines = ["".join(f"<th>{name}</th>" for name in columns)]
        lines += ["".join(f"<td>{_shown(row.get(name))}</td>" for name in columns) for row in rows]
        table = "".join(f"<tr>{line}</tr>" for line in lines)
        more = f"<p>The first {len(rows)} of {len(self):,} images.</p>" * (len(self) > len(rows))
        return f"<table>{table}</table>{more}"


def _table(
    predictions: list[Prediction], top: int | None = None
) -> tuple[list[str], list[dict[str, Any]]]:
    cells = [cells_of(one, top) for one in predictions]
    pairs = zip(predictions, cells, strict=True)
    rows = [
        {"file": printable(one.file), **own, "error": one.error and printable(one.error)}
        for one, own in pairs
    ]
    return ["file", *dict.fromkeys(name for own in cells for name in own), "error"], rows


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.1%}"
    return "" if value is None else escape(str(value))
