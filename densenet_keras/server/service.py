"""What TF Serving's calls mean, whichever protocol brought them."""

import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from grpc import StatusCode
from tensorflow_serving.apis import status_pb2
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest, ClassificationResponse
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse, ModelVersionStatus
from tensorflow_serving.apis.input_pb2 import Input
from tensorflow_serving.apis.model_pb2 import ModelSpec

from densenet_keras.inference.runtime import DEFAULT_SIGNATURE
from densenet_keras.server import limits, proto_tensors
from densenet_keras.server.faults import Fault, check_batch_size, too_large
from densenet_keras.server.image_runs import run_in_parts
from densenet_keras.server.metrics import Metrics
from densenet_keras.server.version_watcher import LoadedVersion, VersionWatcher
from densenet_keras.server.work_queue import WorkQueue


class ModelService:
    """One named model. `ModelSpec` here is TF Serving's message, which addresses a model."""

    def __init__(self, name: str, versions: VersionWatcher, queue: WorkQueue) -> None:
        self.name = name
        self.queue = queue
        self.metrics = Metrics(name, queue)
        self._versions = versions

    def find(self, wanted: ModelSpec) -> LoadedVersion:
        if not wanted.name:
            raise Fault("Missing ModelSpec: ModelSpec has no name specified.")
        if wanted.version_label:
            raise Fault(f"Unrecognized servable version label: {wanted.version_label}")
        loaded = self._versions.current
        pinned = wanted.HasField("version")
        if wanted.name == self.name and (not pinned or wanted.version.value == loaded.number):
            return loaded
        servable = (
            f"Specific({wanted.name}, {wanted.version.value})"
            if pinned
            else f"Latest({wanted.name})"
        )
        raise Fault(
            f"Servable not found for request: {servable}. "
            f"This server has version {loaded.number} of {self.name}.",
            StatusCode.NOT_FOUND,
        )

    def answered_by(self, loaded: LoadedVersion, signature: str = "") -> ModelSpec:
        return ModelSpec(name=self.name, version={"value": loaded.number}, signature_name=signature)

    def run(
        self, api: str, loaded: LoadedVersion, signature: str, inputs: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        with self.metrics.runtime(api):
            if loaded.spec:
                outputs = run_in_parts(loaded.runtime, signature, inputs, self.queue)
            else:
                with self.queue.turn("run"):
                    outputs = loaded.runtime.run(signature, inputs)
        self.metrics.count_answers(loaded.number, outputs)
        return outputs

    def status(self, wanted: ModelSpec) -> GetModelStatusResponse:
        if wanted.name != self.name:
            raise Fault(
                f"Could not find any versions of model {wanted.name}. This server has {self.name}.",
                StatusCode.NOT_FOUND,
            )
        serving, failures = self._versions.current.number, dict(self._versions.ended)
        failures[serving] = None
        numbers = sorted(failures, reverse=True)
        if wanted.HasField("version"):
            numbers = [wanted.version.value]
            if numbers[0] not in failures:
                raise Fault(
                    f"Could not find version {numbers[0]} of model {self.name}",
                    StatusCode.NOT_FOUND,
                )
        return GetModelStatusResponse(
            model_version_status=[
                ModelVersionStatus(
                    version=number,
                    state="AVAILABLE" if number == serving else "END",
                    status=status_pb2.StatusProto(
                        error_code="UNKNOWN" if failures[number] else "OK",
                        error_message=failures[number],
                    ),
                )
                for number in numbers
            ]
        )

    def signatures(self, loaded: LoadedVersion) -> SignatureDefMap:
        return SignatureDefMap(
            signature_def={
                name: proto_tensors.signature_def(signature)
                for name, signature in loaded.runtime.signatures.items()
            }
        )

    def public_spec(self, loaded: LoadedVersion) -> str:
        """What any client may know of a version, as JSON. TF Serving has no such call.

        A file's checksum tells something only to someone who has that very file. The checksums of
        groups would confirm a guessed patient id, so they stay here, with all that tells how the
        images look.
        """
        from densenet_keras.data import Seen

        if (spec := loaded.spec) is None:
            raise Fault(f"Version {loaded.number} was not made by `densenet-keras export`.")
        seen = spec.seen and Seen.decode(spec.seen).files_only().encode()
        return json.dumps(replace(spec, seen=seen, familiar="").to_dict())

    def classify(self, request: ClassificationRequest) -> ClassificationResponse:
        loaded = self.find(request.model_spec)
        name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        signature = loaded.runtime.signatures.get(name)
        if signature is None:
            raise Fault(f"No signature was found with the name: {name}")
        remedy = 'Set the signature name to "classify".'
        if len(signature.inputs) != 1:
            raise Fault(f"Expected one input Tensor. {remedy}")
        if "inputs" not in signature.inputs or signature.outputs.keys() != {"classes", "scores"}:
            raise Fault(f"No classification inputs found in SignatureDef. {remedy}")

        outputs = self.run("Classify", loaded, name, {"inputs": _serialize_examples(request.input)})
        response = ClassificationResponse(model_spec=self.answered_by(loaded, name))
        for labels, scores in zip(outputs["classes"], outputs["scores"], strict=True):
            classes = response.result.classifications.add().classes
            for label, score in zip(labels, scores, strict=True):
                classes.add(label=label, score=score)
        return response


def _serialize_examples(given: Input) -> np.ndarray:
    with_context = given.example_list_with_context
    examples = given.example_list.examples or with_context.examples
    check_batch_size(len(examples))
    if not examples:
        raise Fault("Input is empty.")
    context = with_context.context.SerializeToString()
    if len(context) * len(examples) > limits.MAX_BODY_BYTES:
        raise too_large("The context, repeated for each example,")
    # Joining two serialized messages merges them.
    return np.array([context + example.SerializeToString() for example in examples], object)
