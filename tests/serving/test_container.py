"""All that can be checked of the container without a Docker engine."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import yaml
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig
from typer.main import get_command

from densenet_keras.cli import app
from densenet_keras.client.messages import declare
from densenet_keras.images import MAX_IMAGES_PER_REQUEST
from densenet_keras.inference.runtime import open_runtime
from densenet_keras.server.http_server import METRICS_PATH
from tests.serving.support import ROOT, photo, tool, wait_until

SERVING = ROOT / "serving"
# The tensorflow-serving-api wheel leaves these messages out, so they are declared here.
UNSHIPPED = declare(
    {
        "Int64": {"value": (1, "int64")},
        "BatchingParameters": {
            "max_batch_size": (1, "Int64"),
            "batch_timeout_micros": (2, "Int64"),
            "max_enqueued_batches": (3, "Int64"),
            "num_batch_threads": (4, "Int64"),
        },
        "PrometheusConfig": {"enable": (1, "bool"), "path": (2, "string")},
        "MonitoringConfig": {"prometheus_config": (1, "PrometheusConfig")},
    }
)


def parse_config(name, message_type):
    return text_format.Parse((SERVING / "config" / name).read_text(), message_type())


def test_configs_parse():
    [model] = parse_config("models.config", ModelServerConfig).model_config_list.config
    assert f" {model.base_path}/\n" in (ROOT / "Dockerfile").read_text()
    metrics = parse_config("monitoring.config", UNSHIPPED["MonitoringConfig"]).prometheus_config
    assert (metrics.enable, metrics.path) == (True, METRICS_PATH)
    batching = parse_config("batching.config", UNSHIPPED["BatchingParameters"])
    assert 16 <= batching.max_batch_size.value <= MAX_IMAGES_PER_REQUEST


def test_health_check_passes_only_for_a_served_model(server):
    def healthy(port, name):
        environment = {"REST_PORT": str(port), "MODEL_NAME": name, "PATH": "/nonexistent"}
        return subprocess.run(SERVING / "healthcheck.sh", env=environment).returncode == 0

    assert healthy(server.rest_port, "densenet")
    assert not healthy(server.rest_port, "ghost")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert not healthy(closed.getsockname()[1], "densenet")


@pytest.fixture
def start_entrypoint(tmp_path, toy_dir):
    """Runs the script with a stand-in for the server, which prints its process id and flags."""

    def start(then, *arguments, export=toy_dir):
        stand_in = tmp_path / "tensorflow_model_server"
        stand_in.write_text(f'#!/bin/sh\necho $$ "$@"\n{then}\n')
        stand_in.chmod(0o755)
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "EXPORT_DIR": str(export)}
        command = [SERVING / "entrypoint.sh", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=environment, text=True, **pipes)

    return start


def test_entrypoint_passes_flags_and_stops_promptly(start_entrypoint, toy_dir):
    with start_entrypoint("exec sleep 20", "--extra=1") as entrypoint:
        server_id, *flags = entrypoint.stdout.readline().split()
        entrypoint.send_signal(signal.SIGTERM)
        assert entrypoint.wait(3) == 0
    wait_until(lambda: not Path("/proc", server_id).exists(), seconds=3)
    assert {f"--model_base_path={toy_dir}", "--enable_profiler=false"} <= set(flags)
    assert flags[-1] == "--extra=1"
    assert not any("batching" in flag for flag in flags)


def test_entrypoint_fails_when_the_server_does_or_has_no_model(start_entrypoint, tmp_path):
    with start_entrypoint("exit 7") as entrypoint:
        assert entrypoint.wait(5) == 7
    with start_entrypoint("exit 0", export=tmp_path) as entrypoint:
        assert entrypoint.wait(5) == 2
        assert "--build-context" in entrypoint.stderr.read()


def test_dockerfile_copies_files_that_exist_and_drops_root():
    dockerfile = (ROOT / "Dockerfile").read_text()
    copied = re.findall(r" (serving/\S+)", dockerfile)
    assert copied
    assert all((ROOT / path).exists() for path in copied)
    assert re.search(r"^USER [1-9]", dockerfile, re.MULTILINE)


def test_windows_clone_gets_scripts_that_bash_can_run(tmp_path):
    scripts = ["serving/entrypoint.sh", "serving/healthcheck.sh", "run", ".ci/run"]
    for name in [".gitattributes", "README.md", *scripts]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    for command in ("init", "add .", "checkout-index --all --prefix=clone/"):
        git = [tool("git"), "-c", "core.autocrlf=true", *command.split()]
        subprocess.run(git, cwd=tmp_path, check=True, capture_output=True)
    assert b"\r\n" in (tmp_path / "clone/README.md").read_bytes()
    assert not [name for name in scripts if b"\r" in (tmp_path / "clone" / name).read_bytes()]


def test_training_job_gives_each_pod_its_place_in_one_cluster():
    from tensorflow import distribute

    job, service, policy = yaml.safe_load_all((SERVING / "kubernetes-training.yaml").read_text())
    count, pod = job["spec"]["completions"], job["spec"]["template"]
    [container], [port] = pod["spec"]["containers"], service["spec"]["ports"]
    assert (job["spec"]["completionMode"], job["spec"]["parallelism"]) == ("Indexed", count)
    assert (service["metadata"]["name"], service["spec"]["clusterIP"]) == (
        pod["spec"]["subdomain"],
        "None",
    )
    labels = pod["metadata"]["labels"]
    assert service["spec"]["selector"] == policy["spec"]["podSelector"]["matchLabels"] == labels

    # Kubernetes expands $(NAME) only from the variables that come earlier.
    index, config, *_ = container["env"]
    assert "job-completion-index" in index["valueFrom"]["fieldRef"]["fieldPath"]
    name, domain = job["metadata"]["name"], pod["spec"]["subdomain"]
    hosts = [f"{name}-{number}.{domain}:{port['port']}" for number in range(count)]
    for number in range(count):
        expanded = config["value"].replace(f"$({index['name']})", str(number))
        with mock.patch.dict(os.environ, {config["name"]: expanded}):
            cluster = distribute.cluster_resolver.TFConfigClusterResolver()
            assert cluster.cluster_spec().as_dict() == {"worker": hosts}
            assert (cluster.task_type, cluster.task_id) == ("worker", number)

    _, command, *arguments = container["command"]
    parsed = get_command(app).commands[command].make_context(command, arguments)
    assert parsed.params["resume"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "hadolint Dockerfile",
        "shellcheck serving/entrypoint.sh serving/healthcheck.sh .ci/install-tools",
        "kubernetes-validate --strict serving/kubernetes.yaml serving/kubernetes-training.yaml",
    ],
)
def test_linters(command):
    program, *arguments = command.split()
    subprocess.run([tool(program), *arguments], cwd=ROOT, check=True)


@pytest.mark.slow
def test_compose_files_are_valid_and_publish_on_loopback(toy_dir):
    files = ["--file", SERVING / "compose.yaml", "--file", SERVING / "compose.gpu.yaml"]
    command = [tool("docker-compose"), *files, "config", "--format", "json"]
    resolved = subprocess.check_output(command, env=os.environ | {"EXPORT": str(toy_dir)})
    service = json.loads(resolved)["services"]["densenet"]
    assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
    assert service["build"]["args"] == {"VARIANT": "-gpu"}


@pytest.mark.parametrize(
    "export",
    [
        pytest.param("export_dir", marks=pytest.mark.slow),
        pytest.param("tagger_dir", marks=pytest.mark.exhaustive),
        pytest.param("densenet121_dir", marks=pytest.mark.exhaustive),
    ],
)
def test_every_signature_runs_under_the_images_tensorflow(request, tmp_path, export):
    python = tool("python", environment=".venv-tf220")
    version = request.getfixturevalue(export) / "1"
    files = [photo(1, (1600, 1200)), *(photo(2, kind=k) for k in ("PNG", "GIF", "BMP", "WEBP"))]
    paths = [tmp_path / str(index) for index in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    script = Path(__file__).with_name("replay_in_graph_mode.py")
    report = json.loads(subprocess.check_output([python, script, version, *paths]))

    assert f"tensorflow/serving:{report['tensorflow']}" in (ROOT / "Dockerfile").read_text()
    with closing(open_runtime(version)) as runtime:
        assert sorted(report["warmed"]) == sorted(runtime.signatures)
        ours = runtime.run("probabilities", {"image_bytes": np.array(files, object)})
    np.testing.assert_allclose(report["probabilities"], ours["probabilities"], atol=1e-3)
    assert "Image 0" in report["refusal"]
