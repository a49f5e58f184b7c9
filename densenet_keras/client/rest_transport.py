"""TF Serving's REST API."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pybase64
import requests

from densenet_keras.client.address import Address
from densenet_keras.client.transport import VERSION_HEADER, Transport, Unavailable
from densenet_keras.errors import DenseNetKerasError


class RestTransport(Transport):
    # The embedded server's do, which saves a call before each batch.
    _replies_name_version = False

    @cached_property
    def _session(self) -> requests.Session:
        session = requests.Session()
        session.trust_env = not self.address.loopback
        session.headers.update({"Content-Type": "application/json", **self.headers})
        return session

    def version_to_pin(self) -> int | None:
        """TF Serving's metadata says which version a URL means just now, even through a label."""
        if self._replies_name_version or self.address.version is not None:
            return None
        metadata = self._optional("/metadata", key="model_spec")
        return None if metadata is None else int(metadata["model_spec"]["version"])

    def spec(self) -> dict[str, Any] | None:
        return self._optional("/spec", key="format_version")

    def _optional(self, suffix: str, key: str) -> dict[str, Any] | None:
        """A reply that holds `key`, if there is one. A gateway may pass nothing but predictions."""
        response = self._send("GET", self.address.url + suffix)
        try:
            reply = self._reply_in(response)
        except Unavailable:
            raise
        except DenseNetKerasError:
            return None
        return reply if isinstance(reply, dict) and key in reply else None

    def outputs(
        self, address: Address, signature: str, images: Sequence[bytes]
    ) -> tuple[dict[str, Any], int | None]:
        encoded = [{"b64": pybase64.b64encode_as_string(image)} for image in images]
        body = json.dumps({"signature_name": signature, "inputs": encoded}).encode()
        response = self._send("POST", f"{address.url}:predict", body)
        outputs = self._reply_in(response)["outputs"]
        named = response.headers.get(VERSION_HEADER)
        self._replies_name_version = named is not None
        version = address.version if named is None else int(named)
        # A lone output comes without its name, which here is the signature's.
        return outputs if isinstance(outputs, dict) else {signature: outputs}, version

    def status(self) -> dict[int, str]:
        reply = self._reply_in(self._send("GET", self.address.url))
        try:
            return {int(row["version"]): row["state"] for row in reply["model_version_status"]}
        except LookupError, TypeError, ValueError:
            raise self.not_a_model_server() from None

    def close(self) -> None:
        self._session.close()

    def _send(self, method: str, url: str, body: bytes | None = None) -> requests.Response:
        try:
            return self._session.request(
                method,
                url,
                data=body,
                timeout=self.timeout,
                verify=str(self.ca_file) if self.ca_file else True,
                allow_redirects=False,  # A redirect would take the headers to another host.
            )
        except requests.RequestException as error:
            cause = _first_cause(error)
            if isinstance(error, requests.Timeout) or isinstance(cause, TimeoutError):
                raise self.timed_out() from None
            reason = getattr(cause, "strerror", None) or "no HTTP reply"
            if isinstance(error, requests.exceptions.SSLError):
                raise self.untrusted(reason) from None
            raise self.unreachable(reason) from None

    def _reply_in(self, response: requests.Response) -> Any:
        try:
            reply = json.loads(response.content)
        except ValueError:
            reply = None
        if response.status_code == 200:
            return reply
        said = reply.get("error") if isinstance(reply, dict) else None
        raise self.error_reply(
            response.status_code, str(said or f"{response.status_code} {response.reason}")
        )


def _first_cause(error: BaseException) -> BaseException:
    """The system's error, from under the layers that requests and urllib3 wrap around it."""
    while (inner := error.__cause__ or error.__context__) and not getattr(error, "strerror", None):
        error = inner
    return error
