"""The `serve` command."""

import os
import threading
from pathlib import Path
from typing import Annotated

import typer

import densenet_keras as dk
from densenet_keras.cli.arguments import option

_EXIT_SECONDS = 2


def serve(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="What `export` wrote.")],
    name: Annotated[str, option("The model's name in URLs.")] = "densenet",
    host: Annotated[str, option("Where to listen; 0.0.0.0 opens it to the network.")] = "127.0.0.1",
    rest_port: Annotated[int, option("0 picks a free port.", min=0, max=65535)] = 8501,
    grpc_port: Annotated[int, option("0 picks a free port.", min=0, max=65535)] = 8500,
    precision: Annotated[
        str, option("float32, or bfloat16: faster, where the processor has it.")
    ] = "float32",
) -> None:
    """Answer TF Serving's REST and gRPC calls, until stopped."""
    with dk.Server(
        directory,
        name=name,
        host=host,
        rest_port=rest_port,
        grpc_port=grpc_port,
        precision=precision,
    ) as server:
        print(
            f"Page: {server.page_url}\nREST: {server.rest_url}\ngRPC: {server.grpc_url}", flush=True
        )
        server.wait()
    # Python waits for a worker that is in the middle of an image, though its client has gone.
    last_resort = threading.Timer(_EXIT_SECONDS, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()
