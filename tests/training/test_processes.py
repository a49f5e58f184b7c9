"""Several devices, several workers, and runs that die: all in real processes."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import densenet_keras as dk
from tests.training.trainee import train

RECIPES = [
    {"recipe": "fast", "frozen_norms": True},
    {"recipe": "full", "frozen_norms": True},
    {"recipe": "head"},
    {"recipe": "scratch", "accumulate": 2},
    {"recipe": "fast", "seed": 1},
    {"recipe": "paper", "precision": "float16"},
]
WITH_FROZEN_NORMS = 3
# 65 training images: the last batch is uneven, and the validation images do not divide by two.
SHORT = {"epochs": 2, "batch_size": 16}
slow, exhaustive = (
    partial(pytest.param, marks=getattr(pytest.mark, m)) for m in ("slow", "exhaustive")
)
some_or_all = pytest.mark.parametrize("count", [slow(1), exhaustive(len(RECIPES))])


def start(jobs, cpus=1, **environment):
    job = json.dumps({"jobs": jobs, "cpus": cpus}, default=str)
    return subprocess.Popen(
        [sys.executable, "-m", "tests.training.trainee", job],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def results_of(*processes):
    try:
        with ThreadPoolExecutor() as threads:
            outputs = list(threads.map(lambda process: process.communicate(timeout=400), processes))
    finally:
        for process in processes:
            process.kill()
    for process, (_, errors) in zip(processes, outputs, strict=True):
        assert process.returncode == 0, errors[-3000:]
    return [list(map(json.loads, printed.splitlines())) for printed, _ in outputs]


def start_workers(jobs_of):
    with ExitStack() as sockets:
        free = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{one.getsockname()[1]}" for one in free]}
    configs = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in range(2)]
    return [start(jobs_of(i), TF_CONFIG=json.dumps(config)) for i, config in enumerate(configs)]


@pytest.fixture(scope="module")
def jobs(photos):
    return [{"data": photos / "train", **SHORT, **recipe} for recipe in RECIPES]


def assert_like_one_device(results, jobs):
    for spread, job in zip(results, jobs[:WITH_FROZEN_NORMS], strict=False):
        single = train(None, **job)
        assert spread["images"] == single["images"]
        np.testing.assert_allclose(spread["weights"], single["weights"], atol=2e-3, rtol=2e-3)
        losses = [[epoch["val_loss"] for epoch in run["history"]] for run in (spread, single)]
        np.testing.assert_allclose(*losses, atol=1e-3)


@some_or_all
def test_two_devices(count, jobs):
    (results,) = results_of(start(jobs[:count], cpus=2))
    assert len(results) == count
    for job, result in zip(jobs, results, strict=False):
        if job["recipe"] != "head":
            first, second = result["replicas"]
            assert first == second and np.isfinite(first).all()
    assert_like_one_device(results, jobs)


@some_or_all
def test_two_workers(count, jobs, tmp_path):
    jobs = jobs[:count]

    def jobs_of(worker):
        return [{**job, "out": tmp_path / str(worker) / str(n)} for n, job in enumerate(jobs)]

    chief, other = results_of(*start_workers(jobs_of))
    assert len(chief) == len(jobs)
    assert [run["weights"] for run in chief] == [run["weights"] for run in other]
    assert_like_one_device(chief, jobs)
    assert (tmp_path / "0/0/model.keras").exists() and not (tmp_path / "1").exists()


@pytest.mark.exhaustive
def test_workers_resume_after_one_dies(photos, tmp_path):
    job = {"data": photos, "recipe": "scratch", **SHORT}
    mishaps = [None, ("SIGKILL", 7)]
    chief, victim = start_workers(
        lambda i: [{**job, "out": tmp_path / "run", "mishap": mishaps[i]}]
    )
    try:
        assert victim.wait(300) == -9
        assert chief.wait(300) != 0
    finally:
        chief.kill()
    both = [{**job, "out": tmp_path / "run", "resume": True}, job]
    (resumed, unbroken), _ = results_of(*start_workers(lambda _: both))
    assert resumed == unbroken


@pytest.mark.parametrize(
    ("recipe", "mishap"),
    [
        slow("fast", "killed while saving"),
        exhaustive("scratch", "SIGKILL"),
        exhaustive("full", "SIGINT"),
        exhaustive("paper", "full disk"),
    ],
)
def test_a_resumed_run_ends_where_an_unbroken_one_does(recipe, mishap, photos, tmp_path):
    job = {"data": photos, "recipe": recipe, "model": {"dropout": 0.1}, "seed": 3, **SHORT}
    doomed = start([{**job, "out": tmp_path, "mishap": (mishap, 7)}])
    unbroken = train(None, **job)
    _, errors = doomed.communicate(timeout=300)
    assert doomed.returncode != 0
    assert ("--resume" in errors) == (mishap == "full disk")
    assert json.loads(np.load(tmp_path / "checkpoint.npz")["arr_0"].item())["step"] == 6

    with pytest.raises(dk.InputError, match="Add --resume"):
        train(None, **job, out=tmp_path)
    with pytest.raises(dk.InputError, match="did not have --epochs 9"):
        train(None, **{**job, "epochs": 9}, out=tmp_path, resume=True)
    with pytest.raises(dk.InputError, match=r"data (is not the same|has changed)"):
        train(None, **{**job, "data": photos / "test"}, out=tmp_path, resume=True)
    assert train(None, **job, out=tmp_path, resume=True) == unbroken
    assert not list(tmp_path.glob(".*")), "no partial file is left"
