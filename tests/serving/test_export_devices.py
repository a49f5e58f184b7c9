"""An export is the same beside a GPU, and is made and checked in true float32."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import densenet_keras as dk

# The stand-in can place ops and hold variables, but any arithmetic on it would fail.
BESIDE_A_GPU = """
import sys
import tensorflow as tf
from tensorflow.python.framework import load_library
library, model, out = sys.argv[1:]
load_library.load_pluggable_device_library(library)
assert tf.config.get_visible_devices("GPU")
import densenet_keras as dk
dk.export(model, out)
assert tf.config.experimental.tensor_float_32_execution_enabled()
"""


def ops_in(version):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    graph = (
        SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    )
    nodes = [*graph.node, *(node for one in graph.library.function for node in one.node_def)]
    return sorted(
        (node.op, node.device, node.attr["value"].tensor.tensor_content) for node in nodes
    )


@pytest.mark.slow
def test_an_export_is_the_same_beside_a_gpu(model, export_dir, shared_data, tmp_path):
    library, source = tmp_path / "stand_in.so", shared_data.parent / "gpu" / "stand_in.c"
    flags = [*tf.sysconfig.get_compile_flags()[:1], *tf.sysconfig.get_link_flags()]
    subprocess.run(["gcc", "-shared", "-fPIC", source, *flags, "-o", library], check=True)
    model.save(tmp_path / "model.keras")
    command = [
        sys.executable,
        "-c",
        BESIDE_A_GPU,
        library,
        tmp_path / "model.keras",
        tmp_path / "out",
    ]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])

    there = ops_in(tmp_path / "out/1")
    assert there == ops_in(export_dir / "1")
    assert {device for op, device, _ in there if op == "Conv2D"} == {""}


def test_tf32_is_off_while_an_export_is_checked(model, tmp_path, monkeypatch):
    convolve, rounded = tf.raw_ops.Conv2D, []

    def as_on_a_gpu(**arguments):
        rounded.append(tf.config.experimental.tensor_float_32_execution_enabled())
        if rounded[-1]:  # Float16 has TF32's ten bits.
            for name in ("input", "filter"):
                arguments[name] = tf.cast(tf.cast(arguments[name], tf.float16), tf.float32)
        return convolve(**arguments)

    monkeypatch.setattr(tf.raw_ops, "Conv2D", as_on_a_gpu)
    dk.export(model, tmp_path, format="keras")
    assert rounded and not any(rounded)
    model(np.zeros((2, 32, 32, 3), np.float32))
    assert rounded[-1]
