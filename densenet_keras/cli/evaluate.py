"""The commands that score models: `evaluate` and `compare`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import densenet_keras as dk
from densenet_keras.cli import arguments
from densenet_keras.cli.arguments import option
from densenet_keras.errors import InputError


@arguments.with_data_options
def evaluate(
    model: arguments.AnyModel,
    data: arguments.Sources,
    as_json: arguments.AsJson = False,
    report: Annotated[
        Path | None, option("Also write an HTML report to this file.", dir_okay=False)
    ] = None,
    csv: Annotated[
        Path | None, option("Also write each image's truth and probabilities to this new file.")
    ] = None,
    by: Annotated[str | None, option("Also score each value of this column apart.")] = None,
    exit_number: arguments.Exit = None,
    precision: Annotated[
        str, option("float32, or bfloat16, which is faster where the processor has it.")
    ] = "float32",
    *,
    data_options: dict[str, Any],
) -> None:
    """Score a model on labelled images that it has not learned."""
    from densenet_keras.locations import locate
    from densenet_keras.runs import dataset_for

    origin, classifier = locate(model), None
    dataset = dataset_for(origin, *data, **data_options)  # Before the wait for TensorFlow.
    if report:
        from densenet_keras.report import require_report_path

        if csv and csv.resolve() == report.resolve():
            raise InputError(f"--csv and --report both name {csv}. Give each a file of its own.")
        report.parent.mkdir(parents=True, exist_ok=True)
        require_report_path(report)
        if origin.has_layers:  # One opening serves the scores and the heat maps.
            from densenet_keras.models import open_classifier

            classifier, exit_number = open_classifier(origin).at_exit(exit_number), None
    result = dk.evaluate(
        classifier or model, dataset, exit=exit_number, by=by, csv=csv, precision=precision
    )
    print(json.dumps(result.to_dict()) if as_json else result)
    if report:
        dk.write_report(
            result,
            report,
            classifier,
            problems=result.problems,
            model_name=model,
            reading=dataset.reading,
        )


@arguments.with_data_options
def compare(
    old: arguments.AnyModel,
    new: Annotated[str, typer.Argument(help="The model that may replace OLD, of any such kind.")],
    data: arguments.Sources,
    as_json: arguments.AsJson = False,
    *,
    data_options: dict[str, Any],
) -> None:
    """Score two models on the same images, which neither has learned."""
    result = dk.compare(old, new, *data, **data_options)
    print(json.dumps(result.to_dict()) if as_json else result)
