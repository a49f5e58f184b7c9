"""Save the decoding, run it as TF Serving does beside a stand-in GPU, and count each device's ops.

Run as: placement.py STAND_IN_LIBRARY FOLDER
"""

import json
import sys
from collections import Counter

import tensorflow as tf
from tensorflow.python.framework import load_library

from densenet_keras.images.graph import decode_images, fit_images
from densenet_keras.spec import ImageSpec
from tests.images.samples import encode, picture


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
def read(files):
    return fit_images(decode_images(files, ImageSpec(16, 16)), ImageSpec(8, 8))


library, folder = sys.argv[1:]
load_library.load_pluggable_device_library(library)
tf.saved_model.save(tf.Module(), folder, {"read": read})
v1 = tf.compat.v1
with v1.Session(graph=tf.Graph(), config=v1.ConfigProto(allow_soft_placement=True)) as session:
    signature = v1.saved_model.load(session, ["serve"], folder).signature_def["read"]
    files = {signature.inputs["files"].name: [encode(picture(), "JPEG")]}
    options, trace = v1.RunOptions(output_partition_graphs=True), v1.RunMetadata()
    session.run(signature.outputs["output_0"].name, files, options, trace)
devices = Counter(node.device[-5:] for graph in trace.partition_graphs for node in graph.node)
print(json.dumps({"gpus": len(tf.config.list_physical_devices("GPU")), **devices}))
