"""The `serve` command."""

from pathlib import Path
from typing import Annotated

import typer

import densenet_keras as dk
from densenet_keras.cli.arguments import option


def serve(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="What `export` wrote.")],
    name: Annotated[str, option("The model's name in URLs.")] = "densenet",
    host: Annotated[str, option("Where to listen; 0.0.0.0 opens it to the network.")] = "127.0.0.1",
    rest_port: Annotated[int, option("0 picks a free port.", min=0, max=65535)] = 8501,
    grpc_port: Annotated[int, option("0 picks a free port.", min=0, max=65535)] = 8500,
) -> None:
    """Answer TF Serving's REST and gRPC calls, until stopped."""
    with dk.Server(
        directory, name=name, host=host, rest_port=rest_port, grpc_port=grpc_port
    ) as server:
        print(
            f"Page: {server.page_url}\nREST: {server.rest_url}\ngRPC: {server.grpc_url}", flush=True
        )
        server.wait()
