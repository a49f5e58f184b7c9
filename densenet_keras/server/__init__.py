"""A small server that answers TF Serving's REST and gRPC calls from an export."""

from densenet_keras.server.lifecycle import Server

__all__ = ["Server"]
