"""The `export` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import densenet_keras as dk
from densenet_keras.cli import arguments
from densenet_keras.cli.arguments import option
from densenet_keras.errors import InputError


def export(
    context: typer.Context,
    model: arguments.KerasModel,
    out: Annotated[Path, option("The model's base path. Each export adds a numbered version.")],
    format: Annotated[
        str | None, option("savedmodel (the default), onnx, openvino (for --int8) or litert.")
    ] = None,
    int8: Annotated[bool, option("Quantise, unless it costs accuracy.", "--int8")] = False,
    adaptive: Annotated[bool, option("Let easy images leave early.", "--adaptive")] = False,
    budget: Annotated[
        float | None, option("As --adaptive, within this share of the arithmetic, such as 0.5.")
    ] = None,
    exit_number: arguments.Exit = None,
    data: Annotated[
        str | None, option("The images for --int8 and --adaptive, if not the run's own.")
    ] = None,
    image_column: arguments.ImageColumn = None,
    label_column: arguments.LabelColumn = None,
    label_separator: arguments.LabelSeparator = None,
    group_column: arguments.GroupColumn = None,
    root: arguments.Root = None,
) -> None:
    """Write a SavedModel for TF Serving, or another format, checked against the Keras model."""
    is_table = bool(arguments.table_options_in(context))
    if is_table and data is None:
        raise InputError("The table's options describe --data. Add it, or leave them out.")
    version = dk.export(
        model,
        out,
        format=format,
        int8=int8,
        adaptive=adaptive,
        budget=budget,
        exit=exit_number,
        data=arguments.dataset_in(context) if is_table else data,
    )
    print(f"Exported {version}. Next:")
    print("  " + shlex.join(["densenet-keras", "serve", str(out)]))
