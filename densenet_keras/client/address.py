"""The URL of a served model."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from densenet_keras.errors import InputError

_NAME = r"/(?P<name>[^/:]+)"
_CHOICE = r"(?P<choice>/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+)|)"
# A gateway may put a prefix before /v1, and people paste the URL that they gave to curl.
_REST_PATH = re.compile(rf"(?P<model>.*/v1/models{_NAME}){_CHOICE}(?::predict)?/?")
_GRPC_PATH = re.compile(rf"(?P<model>{_NAME}){_CHOICE}/?")
_FORMS = "Write http://HOST:8501/v1/models/NAME or grpc://HOST:8500/NAME."


@dataclass(frozen=True)
class Address:
    url: str
    # The URL without a version or a label.
    model_url: str
    grpc: bool
    tls: bool
    # A proxy from the environment cannot reach this machine's own ports.
    loopback: bool
    host_and_port: str
    name: str
    version: int | None
    label: str | None

    @classmethod
    def parse(cls, url: str) -> Address:
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError as error:
            raise InputError(f"The model's URL is malformed: {error}. {_FORMS}") from None
        if "@" in parts.netloc:
            raise InputError("Give credentials in an Authorization header, not in the URL.")
        grpc = parts.scheme in ("grpc", "grpcs")
        match = (_GRPC_PATH if grpc else _REST_PATH).fullmatch(parts.path)
        if not (host and match and (grpc or parts.scheme in ("http", "https"))) or parts.query:
            raise InputError(f"{url} is not the URL of a served model. {_FORMS}")
        tls = parts.scheme.endswith("s")
        default_port = f":{443 if tls else 8500}" if grpc and port is None else ""
        model_url = f"{parts.scheme}://{parts.netloc}{match['model']}"
        return cls(
            url=model_url + match["choice"],
            model_url=model_url,
            grpc=grpc,
            tls=tls,
            loopback=bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", host)),
            host_and_port=parts.netloc + default_port,
            name=unquote(match["name"]),
            version=int(match["version"]) if match["version"] else None,
            label=unquote(match["label"]) if match["label"] else None,
        )

    def at_version(self, version: int | None) -> Address:
        """The same model, pinned to a version if one is given."""
        return self if version is None else self.parse(f"{self.model_url}/versions/{version}")
