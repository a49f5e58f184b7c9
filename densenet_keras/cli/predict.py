"""The `predict` command."""

import json
import sys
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
) -> None:
    """Name what is in some images."""
    from densenet_keras.inference import stream_predictions
    from densenet_keras.inference.files import csv_writer, embedding_writer

    all_read = True
    with ExitStack() as files:
        writers = [files.enter_context(csv_writer(csv, top))] if csv else []
        writers += [files.enter_context(embedding_writer(embeddings))] if embeddings else []
        source = model if exit_number is None else dk.at_exit(model, exit_number)
        # The table lists every selected label, also those past --top.
        ranks = sys.maxsize if csv and top else top
        for prediction in stream_predictions(source, images, ranks, embeddings=bool(embeddings)):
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
    return f"{prediction.file}: {ranking}" + f" (exit {prediction.exit})" * bool(prediction.exit)
