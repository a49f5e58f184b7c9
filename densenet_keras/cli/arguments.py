"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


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
AsJson = Annotated[bool, option("Print JSON.", "--json")]

ImageColumn = Annotated[str | None, option("The table's column of image files.")]
LabelColumn = Annotated[
    list[str] | None, option("The table's column of labels. Repeat it for several 0/1 columns.")
]
LabelSeparator = Annotated[str | None, option("What divides the labels in one cell, or 'none'.")]
GroupColumn = Annotated[
    str | None, option("Images that share a value here, such as a patient, stay in one split.")
]
Root = Annotated[Path | None, option("Where a table's paths start, or the tfds data folder.")]


def open_data(
    data: str,
    image_column: str | None,
    label_column: list[str] | None,
    label_separator: str | None,
    group_column: str | None,
    root: Path | None,
) -> Any:
    from densenet_keras.data import load_dataset

    return load_dataset(
        data,
        image_column=image_column,
        label_column=label_column[0] if label_column and len(label_column) == 1 else label_column,
        label_separator=label_separator,
        group_column=group_column,
        root=root,
    )
