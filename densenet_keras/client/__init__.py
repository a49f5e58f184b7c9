"""A client for TF Serving and for the embedded server. It never imports TensorFlow."""

from densenet_keras.client.remote_model import Client

__all__ = ["Client"]
