"""TF Serving's gRPC API."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import grpc
import numpy as np

from densenet_keras.client.address import Address
from densenet_keras.client.messages import DT_STRING, MESSAGES, VERSION_STATES
from densenet_keras.client.transport import INPUT, SPEC_FIELD, Refused, Transport

_HTTP_STATUS = {
    grpc.StatusCode.INVALID_ARGUMENT: 400,
    grpc.StatusCode.FAILED_PRECONDITION: 400,
    grpc.StatusCode.OUT_OF_RANGE: 400,
    grpc.StatusCode.UNAUTHENTICATED: 401,
    grpc.StatusCode.PERMISSION_DENIED: 403,
    grpc.StatusCode.NOT_FOUND: 404,
    grpc.StatusCode.RESOURCE_EXHAUSTED: 429,
    # We never cancel: this is a server that began to stop as the call arrived.
    grpc.StatusCode.CANCELLED: 503,
}


class GrpcTransport(Transport):
    @cached_property
    def _channel(self) -> grpc.Channel:
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.enable_http_proxy", int(not self.address.loopback)),
            # Between reconnections calls fail unsent, so keep those gaps as short as our retries.
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 500),
            # Spread calls over all the addresses of a name, such as a headless service's pods.
            ("grpc.lb_policy_name", "round_robin"),
        ]
        target = f"dns:///{self.address.host_and_port}"
        if not self.address.tls:
            return grpc.insecure_channel(target, options)
        roots = self.ca_file.read_bytes() if self.ca_file else None
        return grpc.secure_channel(target, grpc.ssl_channel_credentials(roots), options)

    def outputs(
        self, address: Address, signature: str, images: Sequence[bytes]
    ) -> tuple[dict[str, Any], int | None]:
        tensor = {
            "dtype": DT_STRING,
            "tensor_shape": {"dim": [{"size": len(images)}]},
            "string_val": images,
        }
        inputs = [{"key": INPUT, "value": tensor}]
        response = self._call(address, "PredictionService", "Predict", signature, inputs=inputs)
        named = response.model_spec
        version = named.version.value if named.HasField("version") else None
        return {entry.key: _rows(entry.value) for entry in response.outputs}, version

    def spec(self) -> dict[str, Any] | None:
        try:
            response = self._call(
                self.address, "PredictionService", "GetModelMetadata", metadata_field=[SPEC_FIELD]
            )
        except Refused:
            return None
        return next((json.loads(entry.value.value.value) for entry in response.metadata), None)

    def status(self) -> dict[int, str]:
        versions = self._call(self.address, "ModelService", "GetModelStatus").model_version_status
        return {row.version: VERSION_STATES.get(row.state, "UNKNOWN") for row in versions}

    def close(self) -> None:
        self._channel.close()

    def _call(
        self, address: Address, service: str, method: str, signature: str = "", **fields: Any
    ) -> Any:
        model_spec = {
            "name": address.name,
            "signature_name": signature,
            "version": None if address.version is None else {"value": address.version},
            "version_label": address.label,
        }
        request = MESSAGES[f"{method}Request"](model_spec=model_spec, **fields)
        call = self._channel.unary_unary(
            f"/tensorflow.serving.{service}/{method}",
            response_deserializer=MESSAGES[f"{method}Response"].FromString,
        )
        metadata = [(key.lower(), value) for key, value in self.headers.items()]
        try:
            return call(request.SerializeToString(), timeout=self.timeout, metadata=metadata)
        except grpc.RpcError as error:
            raise self._failure(error.code(), error.details() or error.code().name) from None

    def _failure(self, code: grpc.StatusCode, details: str) -> Exception:
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return self.timed_out()
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return self.not_a_model_server()
        if code == grpc.StatusCode.UNAVAILABLE:
            cause = details.rpartition(": ")[2].rstrip(".")
            in_handshake = self.address.tls and re.search(
                "(?i)ssl|tls|handshake|peer name", details
            )
            return self.untrusted(cause) if in_handshake else self.unreachable(cause)
        # gRPC has one code for a full queue and for a message that will never fit.
        status = 413 if "larger than max" in details else _HTTP_STATUS.get(code, 500)
        return self.error_reply(status, details)


def _rows(tensor: Any) -> Any:
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    if tensor.dtype == DT_STRING:  # Class names, which every row repeats.
        return [[name.decode() for name in tensor.string_val[: shape[-1]]]] * shape[0]
    return np.reshape(tensor.float_val or tensor.int_val or tensor.bool_val, shape)
