"""TF Serving's REST API."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pybase64
import requests

from densenet_keras.client.transport import Transport


class RestTransport(Transport):
    @cached_property
    def _session(self) -> requests.Session:
        session = requests.Session()
        session.trust_env = not self.address.loopback
        session.headers.update({"Content-Type": "application/json", **self.headers})
        return session

    def outputs(self, signature: str, images: Sequence[bytes]) -> dict[str, Any]:
        encoded = [{"b64": pybase64.b64encode_as_string(image)} for image in images]
        body = json.dumps({"signature_name": signature, "inputs": encoded}).encode()
        outputs = self._call("POST", ":predict", body)["outputs"]
        # A lone output comes without its name, which here is the signature's.
        return outputs if isinstance(outputs, dict) else {signature: outputs}

    def status(self) -> dict[int, str]:
        reply = self._call("GET")
        try:
            return {int(row["version"]): row["state"] for row in reply["model_version_status"]}
        except (LookupError, TypeError, ValueError):
            raise self.not_a_model_server() from None

    def close(self) -> None:
        self._session.close()

    def _call(self, method: str, suffix: str = "", body: bytes | None = None) -> Any:
        try:
            response = self._session.request(
                method,
                self.address.url + suffix,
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
