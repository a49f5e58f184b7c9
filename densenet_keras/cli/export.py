"""The `export` command."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import densenet_keras as dk
from densenet_keras.cli import arguments
from densenet_keras.cli.arguments import option
from densenet_keras.errors import InputError
from densenet_keras.locations import locate
from densenet_keras.spec import MODEL_FILE


@arguments.with_data_options
def export(
    model: arguments.KerasModel,
    out: Annotated[Path, option("The model's base path. Each export adds a numbered version.")],
    format: Annotated[
        str | None,
        option("savedmodel (the default), onnx, openvino (for --int8), litert or keras."),
    ] = None,
    int8: Annotated[bool, option("Quantise, unless it costs accuracy.", "--int8")] = False,
    adaptive: Annotated[bool, option("Let easy images leave early.", "--adaptive")] = False,
    budget: Annotated[
        float | None, option("As --adaptive, within this share of the arithmetic, such as 0.5.")
    ] = None,
    exit_number: arguments.Exit = None,
    target_precision: Annotated[
        float | None, option("Mark answers unsure, so that the rest are right this often: 0.99.")
    ] = None,
    force: Annotated[
        bool,
        option(
            "Publish although classes of the newest version, or its unsure, are lost.", "--force"
        ),
    ] = False,
    data: Annotated[
        str | None,
        option("The images for --int8, --adaptive and --target-precision, if not the run's own."),
    ] = None,
    *,
    data_options: dict[str, Any],
) -> None:
    """Write a SavedModel for TF Serving, or another format, checked against the Keras model."""
    from densenet_keras.runs import dataset_for

    if data_options and data is None:
        raise InputError("The options for reading data describe --data. Add it, or leave them out.")
    origin = locate(model)
    version = dk.export(
        origin,
        out,
        format=format,
        int8=int8,
        adaptive=adaptive,
        budget=budget,
        exit=exit_number,
        data=dataset_for(origin, data, **data_options) if data_options else data,
        target_precision=target_precision,
        force=force,
    )
    print(f"Exported {version}. Next:")
    if format == "keras":
        print(f"  keras.saving.load_model({str(version / MODEL_FILE)!r})")
    else:
        print("  " + shlex.join(["densenet-keras", "serve", str(out)]))
