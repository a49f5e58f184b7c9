"""Arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer


def option(help_text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help_text, **settings)


_DATA_HELP = "A folder, a table (CSV, TSV, xlsx, JSON Lines or Parquet), or tfds:NAME."
Sources = Annotated[
    list[str], typer.Argument(help=f"{_DATA_HELP} Several are merged by class name.")
]
AnyModel = Annotated[
    str,
    typer.Argument(
        help="A run folder, a .keras file, an export, a name such as densenet121, "
        "http://HOST:PORT/v1/models/NAME or grpc://HOST:PORT/NAME."
    ),
]
KerasModel = Annotated[
    str, typer.Argument(help="A run folder, a .keras file or a name such as densenet121.")
]
Images = Annotated[list[str], typer.Argument(help="Image files, or folders of them.")]
AsJson = Annotated[bool, option("Print JSON.", "--json")]
Exit = Annotated[int | None, option("Stop at this exit of an MSDNet, counted from 1.", "--exit")]

_DATA_OPTIONS: dict[str, tuple[Any, str]] = {
    "image_column": (str, "The table's column of image files."),
    "label_column": (str, "The column of labels, or 0/1 columns, with commas."),
    "label_separator": (str, "What divides the labels in one cell, or 'none'."),
    "label_pattern": (str, "A regular expression; its bracketed part of a path is the label."),
    "uncertain": (str, "What -1 means in a 0/1 column: no, yes or ignore."),
    "split_column": (str, "The column that says train, validation or test, or 'none'."),
    "group_column": (str, "Images that share a value here stay in one split; or 'none'."),
    "group_pattern": (str, "A regular expression; its bracketed part of a path is the group."),
    "exclude": (list[str], "Leave out these paths, such as '*_mask.png'. May be repeated."),
    "root": (Path, "Where a table's paths start, or the tfds data folder."),
}


def with_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every option of `load_dataset`.

    The command declares `*, data_options: dict[str, Any]`, and gets there the ones that are set.
    """

    @functools.wraps(command)
    def collect(**values: Any) -> None:
        own = {name: values.pop(name) for name in _DATA_OPTIONS}
        command(**values, data_options={k: v for k, v in own.items() if v not in (None, [])})

    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.name != "data_options"]
    parameters += [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, option(help_text)],
        )
        for name, (kind, help_text) in _DATA_OPTIONS.items()
    ]
    # Typer builds the parser from these two.
    collect.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    collect.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return collect
