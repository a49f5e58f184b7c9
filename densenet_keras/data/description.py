"""How a data set shows itself: as JSON, in words, in a notebook and as a table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from html import escape
from typing import TYPE_CHECKING, Any

from densenet_keras.data import findings
from densenet_keras.data.examples import SPLITS, Example, Problem
from densenet_keras.data.sizes import Sizes
from densenet_keras.data.split import Split

if TYPE_CHECKING:
    import pandas

_CLASSES_SHOWN = 50


class Described:
    """The parts of a `Dataset` that only show it."""

    source: str
    # Where the labels, splits and groups came from, in words.
    reading: str
    class_names: list[str]
    multi_label: bool
    train: Split
    validation: Split
    test: Split
    problems: list[Problem]

    @property
    def _sizes(self) -> Sizes:
        raise NotImplementedError

    def report(self) -> dict[str, Any]:
        """How the data was read, the counts of its images and its problems, ready for JSON."""
        examples = self._in_splits()
        return {
            "images": len(examples),
            "classes": self._counts(examples),
            "splits": {name: len(split) for name, split in self._splits().items()},
            "multi_label": self.multi_label,
            "groups": self._count_groups() or None,
            "reading": self.reading,
            "sizes": self._sizes.report(),
            "problems": [asdict(problem) for problem in self.problems],
        }

    def describe(self) -> str:
        """The report in words, as `check` and `train` print it."""
        counts = self._counts(self._in_splits())
        classes = [f"{counts[name]:>9,}  {name}" for name in self.class_names[:_CLASSES_SHOWN]]
        return "\n".join([*self._decisions(), *classes, *self._remarks(), self._summary()])

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each image: its file, split, label or labels, group and unit."""
        import pandas

        label = "labels" if self.multi_label else "label"
        rows = (
            (e.name, name, list(e.labels) if self.multi_label else e.labels[0], e.group, unit)
            for name, split in self._splits().items()
            for e, unit in zip(split.examples, split.units.tolist(), strict=True)
        )
        return pandas.DataFrame(rows, columns=["file", "split", label, "group", "unit"])

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(split)} {name}" for name, split in self._splits().items())
        return f"<{type(self).__name__} {self.source}: {len(self.class_names)} classes; {sizes}>"

    def _repr_html_(self) -> str:
        counts = {name: self._counts(s.examples) for name, s in self._splits().items() if len(s)}
        rows = [_tags("th", ["", *counts])] + [
            _tags("th", [name]) + _tags("td", [f"{column[name]:,}" for column in counts.values()])
            for name in self.class_names[:_CLASSES_SHOWN]
        ]
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        notes = _tags("li", [*"\n".join(self._decisions()).splitlines(), *self._remarks()])
        title = _tags("b", [f"{self.source}: {self._summary()}"])
        return f"<div><p>{title}</p><table>{table}</table><ul>{notes}</ul></div>"

    def _decisions(self) -> list[str]:
        return [self.reading, *self._sizes.describe()]

    def _remarks(self) -> list[str]:
        hidden = len(self.class_names[_CLASSES_SHOWN:])
        more = [f"`check --json` lists the other {hidden:,} classes."] if hidden else []
        return more + findings.summarise(self.problems)

    def _summary(self) -> str:
        sizes = {name: len(split) for name, split in self._splits().items() if len(split)}
        splits = ", ".join(f"{count:,} {name}" for name, count in sizes.items())
        groups = f" in {count:,} groups" if (count := self._count_groups()) else ""
        return (
            f"{sum(sizes.values()):,} usable images ({splits}){groups}, "
            f"{len(self.class_names):,} {'labels' if self.multi_label else 'classes'}. "
            f"Problems: {len(self.problems):,}."
        )

    def _splits(self) -> dict[str, Split]:
        return dict(zip(SPLITS, (self.train, self.validation, self.test), strict=True))

    def _in_splits(self) -> list[Example]:
        return self.train.examples + self.validation.examples + self.test.examples

    def _counts(self, examples: Iterable[Example]) -> dict[str, int]:
        counts = Counter(label for example in examples for label in example.labels)
        return {name: counts[name] for name in self.class_names}

    def _count_groups(self) -> int:
        return len({example.group for example in self._in_splits()} - {None})


def _tags(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
