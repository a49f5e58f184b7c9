"""The `train` command."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import densenet_keras as dk
from densenet_keras.cli import arguments
from densenet_keras.cli.arguments import option

# Every other parameter is the keyword of `fine_tune` with the same name.
_NOT_KEYWORDS = ("data", "model", "data_options")


@arguments.with_data_options
def train(
    data: arguments.Sources,
    out: Annotated[Path, option("The run folder to write.")],
    model: Annotated[
        str | None,
        option("A name (densenet121 by default), an earlier run, a .keras file or a checkpoint."),
    ] = None,
    recipe: Annotated[
        str | None,
        option(
            "head, light, fast, full, scratch or paper. By default: scratch without weights, full "
            "on a GPU, and on a CPU light or fast, by the number of images."
        ),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, option("Photos with no labels, to learn from too. May be repeated.")
    ] = None,
    balance: Annotated[
        bool, option("Score and answer as if all classes were equally common.", "--balance")
    ] = False,
    folds: Annotated[
        int | None, option("Also score by cross-validation, in this many folds.")
    ] = None,
    drop_classes: Annotated[
        bool,
        option("Go on from a run although the data lacks some of its classes.", "--drop-classes"),
    ] = False,
    epochs: Annotated[int | None, option("Passes over the data.")] = None,
    seed: Annotated[
        int | None, option("Decides the split and the data order; 0 by default.")
    ] = None,
    resume: Annotated[bool, option("Go on with the interrupted run in --out.", "--resume")] = False,
    image_size: Annotated[
        str | None, option("The network's input: a side, or HEIGHTxWIDTH.")
    ] = None,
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
        str | None,
        option("float32, float16 or bfloat16. By default the fastest that the device has."),
    ] = None,
    memory_efficient: Annotated[
        bool, option("Use less memory, at some cost in time.", "--memory-efficient")
    ] = False,
    tensorboard: Annotated[bool, option("Write TensorBoard logs.", "--tensorboard")] = False,
    *,
    data_options: dict[str, Any],
) -> None:
    """Train a classifier on your images."""
    keywords = {name: one for name, one in locals().items() if name not in _NOT_KEYWORDS}
    from densenet_keras.locations import locate
    from densenet_keras.runs.folder import require_free
    from densenet_keras.runs.record import RunRecord, training_data

    # What can be refused is refused before the wait for TensorFlow.
    if not os.environ.get("TF_CONFIG"):  # In a cluster, only the first worker has the folder.
        require_free(out, resume)
    resumed, origin = RunRecord.read(out) if resume else None, locate(model) if model else None
    dataset = training_data(resumed, origin, *data, **data_options)
    try:
        run = dk.fine_tune(origin, dataset, **keywords)
    except KeyboardInterrupt:
        print("Stopped. To go on, run the same command with --resume.", file=sys.stderr)
        raise
    print(run.evaluation.headline())
    if run.folder:
        kept = f"epoch {run.best_epoch}" if run.best_epoch else "the model"
        print(f"Saved {kept} in {out}; see {out / 'report.html'}. Next:")
        target = str(Path("models", out.resolve().name))
        if origin and origin.kind == "run":  # An update goes where the old version is served.
            print("  " + shlex.join(["densenet-keras", "compare", str(model), str(out), data[-1]]))
            target = str(Path("models", origin.path.resolve().name))
        print("  " + shlex.join(["densenet-keras", "export", str(out), "--out", target]))
