"""What the client needs of a protocol, and the ways in which a call can fail."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.client.address import Address
from densenet_keras.errors import InputError, ServerError
from densenet_keras.spec import Answer, LabelSpec

INPUT = "image_bytes"


class Refused(InputError):
    """The server will never accept this request, most likely because of an image in it."""


class Unavailable(ServerError):
    """The server was absent or busy. Nothing is lost by asking again."""


@dataclass
class Transport(ABC):
    address: Address
    timeout: float
    headers: Mapping[str, str]
    ca_file: Path | None

    def predict(self, images: Sequence[bytes], embeddings: bool) -> list[Answer]:
        try:
            outputs = self.outputs("probabilities", images)
            outputs |= self.outputs("features", images) if embeddings else {}
            limits = np.array(outputs.get("thresholds", [()])[0], np.float32).tolist()
            labels = LabelSpec(tuple(outputs["classes"][0]), tuple(limits) or None)
            arrays = {
                name: np.array(outputs[name], np.float32)
                for name in outputs.keys() & {"probabilities", "features", "exit"}
            }
            if arrays["probabilities"].shape == (len(images), len(labels.names)):
                return Answer.rows(labels, arrays, embeddings)
        except (LookupError, TypeError, ValueError) as error:
            if isinstance(error, InputError):
                raise
        raise self.not_a_model_server()

    @abstractmethod
    def outputs(self, signature: str, images: Sequence[bytes]) -> dict[str, Any]:
        """A signature's outputs, each with a row for every image."""

    @abstractmethod
    def status(self) -> dict[int, str]: ...

    @abstractmethod
    def close(self) -> None: ...

    def unreachable(self, cause: str) -> Unavailable:
        return Unavailable(
            f"Cannot reach {self.address.url}: {cause}. Start a server with `densenet-keras serve "
            "DIR`, or check the host and port (8501 is usual for REST, 8500 for gRPC)."
        )

    def untrusted(self, cause: str) -> ServerError:
        return ServerError(
            f"TLS failed with {self.address.url}: {cause}. Check that the port speaks TLS; "
            "for a private certificate authority, pass its certificate as ca_file."
        )

    def timed_out(self) -> ServerError:
        return ServerError(
            f"{self.address.url} did not answer within {self.timeout:g} s. "
            "Raise the timeout, or lower the batch size."
        )

    def not_a_model_server(self) -> ServerError:
        return ServerError(
            f"The reply from {self.address.url} is not that of a densenet-keras export. "
            "Check the port and the model's name."
        )

    def error_reply(self, http_status: int, message: str) -> Exception:
        """The exception for an error reply. gRPC gives the HTTP equivalent of its status."""
        # TF Serving follows the reason with lines of node names.
        message = message.strip().partition("\n")[0]
        if http_status in (400, 413):
            return Refused(message)
        said = f"{self.address.url} answered: {message.rstrip('.')}."
        if http_status == 404:
            return InputError(f"{said} Check the model's name and version in the URL.")
        if http_status in (401, 403):
            return InputError(f"{said} Pass the credentials that it needs as headers.")
        if http_status in (429, 502, 503):
            return Unavailable(f"{said} Give it less load, or more replicas.")
        return ServerError(f"{said} See the server's log.")
