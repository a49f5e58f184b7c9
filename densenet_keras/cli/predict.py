"""The commands that use a trained model: `predict` and `evaluate`."""

import json
from typing import Annotated

import typer

import densenet_keras as dk
from densenet_keras.cli import arguments
from densenet_keras.cli.arguments import option
from densenet_keras.spec import Prediction


def predict(
    model: arguments.AnyModel,
    images: Annotated[list[str], typer.Argument(help="Image files, or folders of them.")],
    as_json: arguments.AsJson = False,
    top: Annotated[int | None, option("How many classes to show.", min=1)] = None,
) -> None:
    """Name what is in some images."""
    from densenet_keras.inference import stream_predictions

    all_read = True
    for prediction in stream_predictions(model, images, top):
        print(json.dumps(prediction.to_dict()) if as_json else describe(prediction), flush=True)
        all_read &= prediction.error is None
    if not all_read:
        raise typer.Exit(2)


def describe(prediction: Prediction) -> str:
    if prediction.error is not None:
        return f"{prediction.file}: error: {prediction.error}"
    selected = prediction.selected or (False,) * len(prediction.classes)
    parts = zip(prediction.classes, prediction.scores, selected, strict=True)
    ranking = ", ".join(f"{name} {score:.1%}{' (selected)' * on}" for name, score, on in parts)
    return f"{prediction.file}: {ranking}"


def evaluate(
    model: arguments.AnyModel,
    data: arguments.Data,
    as_json: arguments.AsJson = False,
    image_column: arguments.ImageColumn = None,
    label_column: arguments.LabelColumn = None,
    label_separator: arguments.LabelSeparator = None,
    group_column: arguments.GroupColumn = None,
    root: arguments.Root = None,
) -> None:
    """Score a model on the test split, else the validation split, else all the images."""
    dataset = arguments.open_data(
        data, image_column, label_column, label_separator, group_column, root
    )
    result = dk.evaluate(model, dataset)
    print(json.dumps(result.to_dict()) if as_json else result)
