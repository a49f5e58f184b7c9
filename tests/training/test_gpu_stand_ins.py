"""The GPU path without a GPU: logical CPUs with its defaults forced on, and a stand-in device."""

import json
import os
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from densenet_keras.training.devices import report_unusable_gpu
from tests.training.test_processes import results_of, start
from tests.training.trainee import train

SHORT = {"recipe": "full", "epochs": 2, "batch_size": 16}


@pytest.mark.slow
def test_mirrored_xla_and_float16_survive_an_overflow_on_the_second_replica(photos, tmp_path):
    job = {"data": photos / "train", "as_on_gpu": True, "overflow_on": 1, **SHORT, "epochs": 5}
    ((ours, of_keras),) = results_of(start([job, job | {"optimizer": "adam"}], cpus=2))
    for result in (ours, of_keras):
        first, second = result["replicas"]
        assert first == second and np.isfinite(first).all()
        assert result["precision"] == "float16"
    assert 0 < ours["updates"] < of_keras["updates"] <= 25, "only overflowing steps are skipped"


@pytest.mark.slow
def test_a_gpus_checkpoint_resumes_on_a_cpu(photos, tmp_path):
    job = {"data": photos, "out": tmp_path, **SHORT}
    doomed = start([{**job, "as_on_gpu": True, "mishap": ("SIGKILL", 7)}])
    doomed.communicate(timeout=300)
    assert json.loads((tmp_path / "settings.json").read_text())["recipe"]["precision"] == "float16"
    resumed = train(None, **{**job, "recipe": None}, resume=True)
    assert resumed["precision"] != "float16"
    assert resumed["history"][-1]["val_accuracy"] > 0.8


@pytest.fixture(scope="module")
def stand_in(shared_data, tmp_path_factory):
    source, library = (
        shared_data.parent / "gpu/stand_in.c",
        tmp_path_factory.mktemp("gpu") / "gpu.so",
    )
    tensorflow = Path(sysconfig.get_path("purelib"), "tensorflow")
    flags = [f"-I{tensorflow}/include", f"-L{tensorflow}", "-l:libtensorflow_framework.so.2"]
    subprocess.run(["gcc", "-shared", "-fPIC", source, *flags, "-o", library], check=True)
    return library


ON_TWO_GPUS = """
import sys, tensorflow as tf, densenet_keras as dk
from tensorflow.python.framework import load_library
load_library.load_pluggable_device_library(sys.argv[1])
from densenet_keras.training.devices import Devices
devices = Devices(dk.get_strategy())
in_int32 = devices.distribute({replica: tf.constant(1) for replica in range(devices.count)})
try:
    devices.any(True) if sys.argv[2] == "ours" else devices.strategy.reduce("SUM", in_int32, None)
except tf.errors.OpError as error:
    print(devices.count, error.message)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("sum_of", "error"), [("ours", "cuLaunchKernel"), ("int32", "DT_INT32")])
def test_a_worker_with_two_gpus_sums_in_a_type_that_they_accept(sum_of, error, stand_in):
    """The stand-in has no arithmetic, so a sum that is accepted ends at the kernel's launch."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = {"worker": [f"127.0.0.1:{free.getsockname()[1]}"]}
    config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": 0}})
    done = subprocess.run(
        [sys.executable, "-c", ON_TWO_GPUS, stand_in, sum_of],
        env=os.environ | {"TF_CONFIG": config, "STAND_IN_GPUS": "2"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.stdout.startswith("2 ") and error in done.stdout, done.stderr[-2000:]


def test_a_gpu_that_tensorflow_cannot_use_is_named(tmp_path, monkeypatch, capsys):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU 0: NVIDIA L4 (UUID: GPU-0)'")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    report_unusable_gpu()
    assert not capsys.readouterr().err, "the user hid it on purpose"
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    report_unusable_gpu()
    assert "NVIDIA L4" in (said := capsys.readouterr().err) and "and-cuda" in said
