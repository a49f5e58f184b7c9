"""The `train` command."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

import densenet_keras as dk
from densenet_keras.cli import arguments
from densenet_keras.cli.arguments import option


def train(
    context: typer.Context,
    data: arguments.Data,
    out: Annotated[Path, option("The run folder to write.")],
    model: Annotated[
        str | None, option("A name (densenet121 by default), an earlier run or a .keras file.")
    ] = None,
    recipe: Annotated[
        str | None,
        option(
            "head, fast, full, scratch or paper. By default: scratch without weights, else fast "
            "on a CPU and full on a GPU."
        ),
    ] = None,
    epochs: Annotated[int | None, option("Passes over the data.")] = None,
    seed: Annotated[
        int | None, option("Decides the split and the data order; 0 by default.")
    ] = None,
    resume: Annotated[bool, option("Go on with the interrupted run in --out.", "--resume")] = False,
    image_size: Annotated[int | None, option("The side of the network's input.")] = None,
    batch_size: Annotated[int | None, option("Images in a batch, over all devices.")] = None,
    learning_rate: Annotated[float | None, option("The peak learning rate.")] = None,
    augment: Annotated[
        str | None,
        option(
            "Some of shift,crop,rotate,flip,vflip,colour,erase, or none; replaces the recipe's."
        ),
    ] = None,
    patience: Annotated[int | None, option("Stop after this many epochs with no gain.")] = None,
    accumulate: Annotated[int | None, option("Batches averaged into one update.")] = None,
    precision: Annotated[
        str | None, option("float32, float16 or bfloat16. By default float16 on a GPU.")
    ] = None,
    memory_efficient: Annotated[
        bool, option("Use less memory, at some cost in time.", "--memory-efficient")
    ] = False,
    tensorboard: Annotated[bool, option("Write TensorBoard logs.", "--tensorboard")] = False,
    image_column: arguments.ImageColumn = None,
    label_column: arguments.LabelColumn = None,
    label_separator: arguments.LabelSeparator = None,
    group_column: arguments.GroupColumn = None,
    root: arguments.Root = None,
) -> None:
    """Train a classifier on your images."""
    dataset = data  # A resumed run reads it as it did before.
    if not resume or arguments.table_options_in(context):
        dataset = arguments.dataset_in(context)
        dataset.require_trainable()  # Before the wait for TensorFlow.
    try:
        run = dk.fine_tune(
            model,
            dataset,
            out=out,
            recipe=recipe,
            epochs=epochs,
            seed=seed,
            resume=resume,
            image_size=image_size,
            batch_size=batch_size,
            learning_rate=learning_rate,
            augment=augment,
            patience=patience,
            accumulate=accumulate,
            precision=precision,
            memory_efficient=memory_efficient,
            tensorboard=tensorboard,
        )
    except KeyboardInterrupt:
        print("Stopped. To go on, run the same command with --resume.", file=sys.stderr)
        raise
    print(run.evaluation.headline())
    if run.folder:
        kept = f"epoch {run.best_epoch}" if run.best_epoch else "the model"
        print(f"Saved {kept} in {out}; see {out / 'report.html'}. Next:")
        target = Path("models", out.resolve().name)
        print("  " + shlex.join(["densenet-keras", "export", str(out), "--out", str(target)]))
