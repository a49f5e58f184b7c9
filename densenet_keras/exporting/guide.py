"""The files beside the versions that tell a newcomer how to call the model."""

from importlib.resources import files
from os.path import lexists
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from tensorflow_serving.apis import model_service_pb2, prediction_service_pb2

from densenet_keras.exporting.publishing import let_everyone_read


def write_guide(base: Path, scratch: Path) -> None:
    """Write the README and the descriptors that its grpcurl call needs, replacing neither."""
    contents = {
        "README.md": (files(__package__) / "export_readme.md").read_bytes(),
        "tf_serving.protoset": _descriptors(),
    }
    for name, content in contents.items():
        if not lexists(base / name):
            (scratch / name).write_bytes(content)
            let_everyone_read(scratch / name)
            (scratch / name).replace(base / name)


def _descriptors() -> bytes:
    """TF Serving offers no reflection, so grpcurl has to be told about its messages."""
    found = FileDescriptorSet()

    def add(file: FileDescriptor) -> None:
        if all(file.name != known.name for known in found.file):
            for dependency in file.dependencies:
                add(dependency)
            file.CopyToProto(found.file.add())

    add(prediction_service_pb2.DESCRIPTOR)
    add(model_service_pb2.DESCRIPTOR)
    return found.SerializeToString()
