"""The `explain` command."""

from pathlib import Path
from typing import Annotated

import typer

from densenet_keras.cli import arguments
from densenet_keras.cli.arguments import option


def explain(
    model: arguments.KerasModel,
    images: arguments.Images,
    out: Annotated[Path, option("The folder for the pictures.", file_okay=False)],
    class_name: Annotated[
        str | None, option("The class to explain; else the best.", "--class")
    ] = None,
) -> None:
    """Draw where in each image the model found its evidence."""
    from densenet_keras.report import save_heat_maps

    all_read = True
    for file, outcome in save_heat_maps(model, images, out, class_name):
        failed = isinstance(outcome, Exception)
        print(f"{file}: {'error: ' * failed}{outcome}", flush=True)
        all_read &= not failed
    if not all_read:
        raise typer.Exit(2)
