"""The `predict` command."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import densenet_keras as dk
from densenet_keras.cli import arguments
from densenet_keras.cli.arguments import option
from densenet_keras.spec import Prediction


def predict(
    model: arguments.AnyModel,
    images: arguments.Images,
    as_json: arguments.AsJson = False,
    top: Annotated[int | None, option("How many classes to show.", min=1)] = None,
    csv: Annotated[Path | None, option("Also write a table to this new file.")] = None,
    embeddings: Annotated[
        Path | None, option("Also write the pooled features to this new .npy file.")
    ] = None,
    exit_number: arguments.Exit = None,
    precision: Annotated[
        str, option("float32, or bfloat16: faster, where the processor has it.")
    ] = "float32",
) -> None:
    """Name what is in some images."""
    from densenet_keras.inference import open_predictor, stream_predictions
    from densenet_keras.inference.files import csv_writer, embedding_writer

    all_read = True
    with ExitStack() as files:
        writers = [files.enter_context(csv_writer(csv, top))] if csv else []
        writers += [files.enter_context(embedding_writer(embeddings))] if embeddings else []
        source = model if exit_number is None else dk.at_exit(model, exit_number)
        # The table lists every selected label of a multi-label model, also those past --top.
        lists_all = csv and top and open_predictor(source, precision=precision).labels.multi_label
        for prediction in stream_predictions(
            source,
            images,
            None if lists_all else top,
            embeddings=bool(embeddings),
            precision=precision,
        ):
            shown = prediction.shortened(top)
            print(json.dumps(shown.to_dict()) if as_json else describe(shown), flush=True)
            for write in writers:
                write(prediction)
            all_read &= prediction.error is None
    if not all_read:
        raise typer.Exit(2)


def describe(prediction: Prediction) -> str:
    if prediction.error is not None:
        return f"{prediction.file}: error: {prediction.error}"
    selected = prediction.selected or (False,) * len(prediction.classes)
    parts = zip(prediction.classes, prediction.scores, selected, strict=True)
    ranking = ", ".join(f"{name} {score:.1%}{' (selected)' * on}" for name, score, on in parts)
    notes = {
        "unfamiliar": prediction.unfamiliar,
        "unsure": prediction.unsure,
        f"exit {prediction.exit}": prediction.exit,
        f"version {prediction.version}": prediction.version is not None,
    }
    said = ", ".join(note for note, applies in notes.items() if applies)
    return f"{prediction.file}: {ranking}" + f" ({said})" * bool(said)
