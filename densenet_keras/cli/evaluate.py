"""The `evaluate` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

import densenet_keras as dk
from densenet_keras.cli import arguments
from densenet_keras.cli.arguments import option


def evaluate(
    context: typer.Context,
    model: arguments.AnyModel,
    data: arguments.Data,
    as_json: arguments.AsJson = False,
    report: Annotated[
        Path | None, option("Also write an HTML report to this file.", dir_okay=False)
    ] = None,
    exit_number: arguments.Exit = None,
    image_column: arguments.ImageColumn = None,
    label_column: arguments.LabelColumn = None,
    label_separator: arguments.LabelSeparator = None,
    group_column: arguments.GroupColumn = None,
    root: arguments.Root = None,
) -> None:
    """Score a model on the test split, else the validation split, else all the images."""
    dataset = arguments.dataset_in(context)
    result = dk.evaluate(model, dataset, exit=exit_number)
    print(json.dumps(result.to_dict()) if as_json else result)
    if report:
        from densenet_keras.inference import has_layers

        layers = dk.at_exit(model, exit_number) if has_layers(model) else None
        report.parent.mkdir(parents=True, exist_ok=True)
        dk.write_report(result, report, layers, problems=dataset.problems)
