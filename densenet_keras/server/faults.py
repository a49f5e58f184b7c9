"""Refusals, as a gRPC status that both protocols can report."""

import logging

from grpc import StatusCode

from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.images import MAX_IMAGES_PER_REQUEST
from densenet_keras.server.limits import MAX_BODY_BYTES, MIB, UPLOAD_SECONDS

_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.DEADLINE_EXCEEDED: 408,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.INTERNAL: 500,
}
# Messages quote the request, and gRPC carries them in a header of limited size.
_MAX_MESSAGE_BYTES = 1024

SEND_A_FILE = 'send an image file as {"instances": [{"b64": "ITS BYTES IN BASE64"}]}'
SEND_PIXELS = (
    'To send arrays of RGB pixels, as integers from 0 to 255, name the signature "pixels".'
)


class Fault(Exception):
    """Why a request gets no answer. Messages hold TF Serving's words where it has some."""

    def __init__(
        self,
        message: str,
        code: StatusCode = StatusCode.INVALID_ARGUMENT,
        http_status: int | None = None,
    ) -> None:
        super().__init__(
            message.encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
        )
        self.code = code
        self.http_status = http_status or _HTTP_STATUS[code]

    def release_request(self) -> None:
        """Drop the tracebacks: they hold the request's body until the next full collection."""
        error: BaseException | None = self
        while error:
            error.__traceback__ = None
            error = error.__context__


def too_large(what: str) -> Fault:
    return Fault(
        f"{what} is larger than {MAX_BODY_BYTES // MIB} MiB. Send fewer or smaller images.",
        http_status=413,
    )


def too_slow() -> Fault:
    message = f"The upload took over {UPLOAD_SECONDS} s. Send less at a time."
    return Fault(message, StatusCode.DEADLINE_EXCEEDED)


def busy(cause: str) -> Fault:
    return Fault(f"The server is busy: {cause}. Try again shortly.", StatusCode.RESOURCE_EXHAUSTED)


def check_batch_size(images: int) -> None:
    """The graph has the same limit, but sees only a part of the request at a time."""
    if images > MAX_IMAGES_PER_REQUEST:
        raise Fault(
            f"A request may hold {MAX_IMAGES_PER_REQUEST} images at most, not {images:,}. "
            "Send them in smaller batches."
        )


def as_fault(error: Exception) -> Fault:
    if isinstance(error, Fault):
        return error
    if isinstance(error, InputError):
        return Fault(str(error))
    logging.getLogger(__name__).error(
        "A request failed: %s", error, exc_info=not isinstance(error, DenseNetKerasError) and error
    )
    return Fault("The server failed on this request. Its log has the cause.", StatusCode.INTERNAL)
