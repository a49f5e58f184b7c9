"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

import densenet_keras as dk


def option(help_text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help_text, **settings)


Data = Annotated[
    str, typer.Argument(help="A folder of class folders, a CSV, TSV or xlsx table, or tfds:NAME.")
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

ImageColumn = Annotated[str | None, option("The table's column of image files.")]
LabelColumn = Annotated[str | None, option("The column of labels, or 0/1 columns, with commas.")]
LabelSeparator = Annotated[str | None, option("What divides the labels in one cell, or 'none'.")]
GroupColumn = Annotated[
    str | None, option("Images that share a value here, such as a patient, stay in one split.")
]
Root = Annotated[Path | None, option("Where a table's paths start, or the tfds data folder.")]


def table_options_in(context: typer.Context) -> dict[str, Any]:
    names = ("image_column", "label_column", "label_separator", "group_column", "root")
    return {name: context.params[name] for name in names if context.params[name] is not None}


def dataset_in(context: typer.Context) -> Any:
    """The data set that a command's DATA and its five table options describe."""
    return dk.load_dataset(context.params["data"], **table_options_in(context))
