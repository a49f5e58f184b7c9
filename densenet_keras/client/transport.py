"""What the client needs of a protocol, and the ways in which a call can fail."""

import re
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
# In the embedded server's REST replies. TF Serving's name no version.
VERSION_HEADER = "Densenet-Keras-Version"
# The embedded server's own field of GetModelMetadata.
SPEC_FIELD = "densenet_keras_spec"
_PER_IMAGE = {"probabilities", "features", "exit", "unfamiliar", "unsure"}
_TRIES_WITH_A_PIN = 3


class Refused(InputError):
    """The server will never accept this request, most likely because of an image in it."""


class NotFound(InputError):
    """The server does not have this model, or this version of it."""


class Unavailable(ServerError):
    """The server was absent or busy. Nothing is lost by asking again."""


@dataclass
class Transport(ABC):
    address: Address
    timeout: float
    headers: Mapping[str, str]
    ca_file: Path | None

    def predict(self, images: Sequence[bytes], embeddings: bool) -> list[Answer]:
        """A version that we pin may be unloaded before it answers. Then we ask its successor."""
        for _ in range(_TRIES_WITH_A_PIN):
            version = self.version_to_pin()
            try:
                return self._answers(self.address.at_version(version), images, embeddings)
            except NotFound:
                if version is None and not embeddings:  # The URL itself is wrong.
                    raise
        # Replicas behind one address have different versions. An answer matters more than its name.
        return self._answers(self.address, images, embeddings)

    def _answers(self, address: Address, images: Sequence[bytes], embeddings: bool) -> list[Answer]:
        try:
            outputs, version = self.outputs(address, "probabilities", images)
            if embeddings:
                outputs |= self.outputs(address.at_version(version), "features", images)[0]
            limits = np.array(outputs.get("thresholds", [()])[0], np.float32).tolist()
            labels = LabelSpec(tuple(outputs["classes"][0]), tuple(limits) or None)
            arrays = {
                name: np.array(outputs[name], np.float32) for name in outputs.keys() & _PER_IMAGE
            }
            if arrays["probabilities"].shape != (len(images), len(labels.names)):
                raise self.not_a_model_server()
            return Answer.rows(labels, arrays, embeddings, version)
        except InputError:
            raise
        except LookupError, TypeError, ValueError:
            raise self.not_a_model_server() from None

    def version_to_pin(self) -> int | None:
        """The version to ask for by number, where a reply would not say which one gave it."""
        return None

    @abstractmethod
    def outputs(
        self, address: Address, signature: str, images: Sequence[bytes]
    ) -> tuple[dict[str, Any], int | None]:
        """A signature's outputs, each with a row for every image, and the version if known."""

    @abstractmethod
    def spec(self) -> dict[str, Any] | None:
        """The model's spec as it is stored, or None if the server does not hand it over."""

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
        message = plain_reason(message)
        if http_status in (400, 413):
            return Refused(message)
        said = f"{self.address.url} answered: {message.rstrip('.')}."
        if http_status == 404:
            return NotFound(f"{said} Check the model's name and version in the URL.")
        if http_status in (401, 403):
            return InputError(f"{said} Pass the credentials that it needs as headers.")
        if http_status in (429, 502, 503):
            return Unavailable(f"{said} Give it less load, or more replicas.")
        return ServerError(f"{said} See the server's log.")


def plain_reason(message: str) -> str:
    """The cause in one of TensorFlow's errors, without the node names and lists around it."""
    # A graph that spans a CPU and a GPU lists an error for each. Some may only be cancellations.
    listed = re.findall(r"^\s*\(\d+\) (?!cancelled)[\w ]+: (.*)", message, re.I | re.M)
    reason = listed[0] if listed else message.strip().partition("\n")[0]
    if assertion := re.search(r"assertion failed: \[(.*)\]", reason):
        return assertion[1].replace("] [", " ")
    return re.sub(r"\{\{.*?\}\}", "", reason).strip()
