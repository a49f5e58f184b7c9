"""The command line. Each command parses, calls one function and prints."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from densenet_keras import __version__
from densenet_keras.cli import demo, evaluate, explain, export, inspect, predict, serve, train
from densenet_keras.cli.native_output import silence_native_output
from densenet_keras.errors import DenseNetKerasError, InputError

app = typer.Typer(
    help="Fine-tune a DenseNet on your own images, and serve it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    train.train,
    evaluate.evaluate,
    evaluate.compare,
    predict.predict,
    explain.explain,
    export.export,
    serve.serve,
    inspect.check,
    inspect.models,
    demo.demo,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"densenet-keras {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show TensorFlow's own logs.")] = False,
) -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # TensorFlow leaves oneDNN off on AVX2 processors, where it is much faster for our graphs.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if not verbose:
        silence_native_output()


def main() -> None:
    # A file name that the terminal's encoding lacks is still printed.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # TensorFlow makes a million lasting objects. Searching them for garbage would add seconds.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="densenet-keras")
    except (DenseNetKerasError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
