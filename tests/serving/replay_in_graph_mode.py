"""Load a version as TF Serving does, replay its warm-up requests, and classify some files.

Run by another TensorFlow than the package's, so it imports nothing else:
    python replay_in_graph_mode.py VERSION_FOLDER FILE...
"""

import json
import sys
from pathlib import Path

import tensorflow as tf
from google.protobuf import empty_pb2, unknown_fields

tf.compat.v1.disable_eager_execution()
version, *files = sys.argv[1:]


def field(message, path):
    """One nested field of a serialized message, by number: TF Serving's stubs are absent here."""
    for number in path:
        fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
        message = next(found.data for found in fields if found.field_number == number)
    return message


with tf.compat.v1.Session() as session:
    signatures = tf.compat.v1.saved_model.load(session, ["serve"], version).signature_def

    def run(name, value):
        [given] = signatures[name].inputs.values()
        fetches = {key: info.name for key, info in signatures[name].outputs.items()}
        return session.run(fetches, {given.name: value})

    report = {"tensorflow": tf.__version__, "warmed": []}
    warm_up = f"{version}/assets.extra/tf_serving_warmup_requests"
    for record in tf.compat.v1.io.tf_record_iterator(warm_up):
        request = field(record, [6, 1])  # predict_log.request
        name = field(request, [1, 3]).decode()  # model_spec.signature_name
        tensor = tf.make_tensor_proto(0)
        tensor.ParseFromString(field(request, [2, 2]))  # inputs.value
        run(name, tf.make_ndarray(tensor))
        report["warmed"].append(name)

    outputs = run("probabilities", [Path(file).read_bytes() for file in files])
    report["probabilities"] = outputs["probabilities"].tolist()
    try:
        run("probabilities", [b"not an image"])
    except tf.errors.InvalidArgumentError as error:
        report["refusal"] = error.message

print(json.dumps(report))
