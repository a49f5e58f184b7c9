"""The package, installed as users install it, in clean environments outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.serving.support import ROOT, tool
from tests.support import tiny_model

slow, exhaustive = pytest.mark.slow, pytest.mark.exhaustive
MAIN_JOB = """
import urllib.request, densenet_keras as dk
with dk.Server("export", rest_port=0, grpc_port=0) as server:
    assert b"<html" in urllib.request.urlopen(server.page_url).read()
    for url in (server.rest_url, server.grpc_url):
        assert dk.evaluate(url, "photos").accuracy > 0.8
"""


def run(*command, cwd=None):
    # Without bytecode, each command would compile TensorFlow again.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": ""}
    return subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True
    )


def succeed(*command, cwd=None):
    done = run(*command, cwd=cwd)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The sdist, and the wheel built from it."""
    folder = tmp_path_factory.mktemp("dist")
    succeed(tool("uv"), "build", "--out-dir", folder, ROOT)
    return folder


@pytest.fixture
def install(tmp_path):
    def install(*arguments):
        succeed(tool("uv"), "venv", "--python", sys.executable, tmp_path / "env")
        succeed(tool("uv"), "pip", "install", "--python", tmp_path / "env", *arguments)
        return tmp_path / "env/bin"

    yield install
    shutil.rmtree(tmp_path / "env")


@slow
def test_both_archives_hold_every_file_of_the_package(dist):
    tracked = set(succeed("git", "ls-files", "densenet_keras", cwd=ROOT).split())
    assert "densenet_keras/py.typed" in tracked
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        assert tracked <= set(wheel.namelist())
        assert all(name.startswith("densenet_keras") for name in wheel.namelist())
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        assert tracked <= {name.partition("/")[2] for name in sdist.getnames()}


@pytest.mark.parametrize(
    "source",
    [
        pytest.param("wheel", marks=slow),
        pytest.param("wheel at the lower bounds", marks=exhaustive),
        pytest.param("git", marks=exhaustive),
    ],
)
def test_the_main_job(source, dist, install, photos, tmp_path):
    wheel, lowest = next(dist.glob("*.whl")), ["--resolution", "lowest-direct"]
    arguments = {
        "wheel": [wheel],
        "wheel at the lower bounds": [wheel, "-r", ROOT / "requirements.txt", *lowest],
        "git": [f"git+{ROOT.as_uri()}"],
    }
    programs = install(*arguments[source])
    cli = programs / "densenet-keras"
    shutil.copytree(photos, tmp_path / "photos")
    options = ["--model", "densenet-bc-10-8", "--epochs", 4]
    succeed(cli, "train", "photos", "--out", "run", *options, cwd=tmp_path)
    succeed(cli, "export", "run", "--out", "export", cwd=tmp_path)
    succeed(programs / "python", "-c", MAIN_JOB, cwd=tmp_path)
    assert "<svg" in (tmp_path / "run/report.html").read_text()
    assert (tmp_path / "export/README.md").is_file()

    if source == "wheel":
        for extra, command in {
            "onnx": [cli, "export", "run", "--out", "other", "--format", "onnx"],
            "openvino": [cli, "export", "run", "--out", "other", "--int8"],
            "litert": [cli, "export", "run", "--out", "other", "--format", "litert"],
            "figures": [programs / "python", "-c", "import densenet_keras.figures"],
        }.items():
            refused = run(*command, cwd=tmp_path)
            assert refused.returncode and extra in refused.stderr.splitlines()[-1]


@exhaustive
@pytest.mark.parametrize("extra", ["onnx", "openvino", "litert"])
def test_a_format_works_with_its_extra_alone(extra, dist, install, photos, tmp_path):
    cli = install(f"{next(dist.glob('*.whl'))}[{extra}]") / "densenet-keras"
    tiny_model().save(tmp_path / "model.keras")
    succeed(cli, "export", "model.keras", "--out", "export", "--format", extra, cwd=tmp_path)
    answer = succeed(cli, "predict", "export", photos / "test/red/0.jpg", "--json", cwd=tmp_path)
    assert sum(json.loads(answer)["scores"]) == pytest.approx(1, abs=1e-3)


@exhaustive
@pytest.mark.parametrize(
    ("extra", "program"),
    [
        ("figures", "import densenet_keras.figures"),
        ("tensorboard", "import tensorflow as tf; tf.summary.scalar('loss', 1, step=0)"),
    ],
)
def test_another_extra_works_alone(extra, program, dist, install, tmp_path):
    programs = install(f"{next(dist.glob('*.whl'))}[{extra}]")
    succeed(programs / "python", "-c", program, cwd=tmp_path)


@exhaustive
def test_the_cuda_extra_resolves(dist, install):
    """Its several gigabytes are of no use without a GPU."""
    programs = install("--no-deps", wheel := next(dist.glob("*.whl")))
    dry = run(tool("uv"), "pip", "install", "--dry-run", "-p", programs.parent, f"{wheel}[cuda]")
    assert dry.returncode == 0 and "nvidia-cudnn" in dry.stderr
