"""The main job and its mistakes, through the commands that a user types."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import densenet_keras as dk
from tests.support import CLI, run_cli, tiny_model


@pytest.fixture(scope="module")
def trained(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    shutil.copytree(photos, folder / "my photos")
    (folder / "my photos/train/red/broken.jpg").write_bytes(b"not an image")
    options = ["--model", "densenet-bc-10-8", "--epochs", 3]
    return folder, run_cli("train", "my photos", "--out", "runs/my run", *options, cwd=folder)


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_train_ends_with_the_score_and_the_next_command(trained):
    _, result = trained
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("Accuracy 100.0% on 18 test images")
    assert result.stdout.endswith("densenet-keras export 'runs/my run' --out 'models/my run'\n")
    assert "broken.jpg" in result.stderr
    assert not any(noise in result.stderr for noise in ("oneDNN", "WARNING", "I0000", "E0000"))


@pytest.mark.slow
def test_one_photo_gets_one_answer_from_the_run_the_export_rest_and_grpc(trained):
    folder, _ = trained
    assert run_cli("export", "runs/my run", "--out", "model", cwd=folder).returncode == 0
    images = ["my photos/test/red/0.jpg", "my photos/train/red/broken.jpg", "my photos/test/blue"]
    serve = [*CLI, "serve", "model", "--rest-port", "0", "--grpc-port", "0"]
    with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            _, rest, grpc = (server.stdout.readline().split()[1] for _ in range(3))
            models = ("runs/my run", "model", rest, grpc)
            results = [
                run_cli("predict", m, *images, "--json", "--top", 2, cwd=folder) for m in models
            ]
            scored = run_cli("evaluate", rest, "my photos", "--json", cwd=folder)
            busy = run_cli(
                "serve",
                "model",
                "--rest-port",
                rest.split(":")[2].split("/")[0],
                "--grpc-port",
                0,
                cwd=folder,
            )
        finally:
            server.terminate()
    assert server.returncode == 0

    expected = json_lines(results[0])
    assert [line.get("classes", [None])[0] for line in expected] == ["red", None, *["blue"] * 6]
    for result in results:
        assert result.returncode == 2
        for line, reference in zip(json_lines(result), expected, strict=True):
            assert (line["file"], line.keys() - {"version"}) == (
                reference["file"],
                reference.keys(),
            )
            assert line.get("scores", []) == pytest.approx(reference.get("scores", []), abs=1e-3)
    assert (
        json.loads(scored.stdout).items() >= {"split": "test", "images": 18, "accuracy": 1}.items()
    )
    assert busy.returncode == 2 and "--rest-port" in busy.stderr


def test_check_counts_usable_images_and_lists_problems(trained):
    report = json.loads(run_cli("check", trained[0] / "my photos", "--json").stdout)
    assert (report["images"], report["classes"]) == (90, {"blue": 30, "green": 30, "red": 30})
    assert [problem["kind"] for problem in report["problems"]] == ["unreadable"]


def test_models_lists_the_presets():
    presets = {row["name"]: row for row in json.loads(run_cli("models", "--json").stdout)}
    assert presets["densenet121"]["parameters"] == 7_978_856
    assert "densenet-bc-100-12" in run_cli("models").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "nowhere", "--out", "new"], "nowhere does not exist"),
        (["train", "my photos/train/red", "--out", "new"], "class"),
        (["train", "my photos", "--out", "runs/my run"], "finished run"),
        (["predict", "runs/none", "a.jpg"], "runs/none does not exist"),
        (["serve", "my photos"], "holds no export"),
    ],
)
def test_mistakes_get_a_short_message(arguments, message, trained):
    result = run_cli(*arguments, cwd=trained[0])
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert not (trained[0] / "new").exists()


def test_an_unreachable_server_is_named(photos):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        result = run_cli("predict", f"http://{address}/v1/models/densenet", photos / "test/red")
    assert result.returncode == 1
    assert address in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--help"], 0),
        (["models"], 0),
        (["check", "my photos"], 0),
        (["train", "my photos", "--out", "runs/my run"], 2),
        (["train", "my photos", "--out", "new", "--model", "densnet121"], 2),
        (["predict", "http://{closed}/v1/models/densenet", "my photos/test/red"], 1),
    ],
)
def test_these_commands_need_no_tensorflow(arguments, status, trained):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        arguments = [one.format(closed=f"127.0.0.1:{closed.getsockname()[1]}") for one in arguments]
        program = (
            "import atexit, sys; from densenet_keras.cli import main\n"
            "atexit.register(lambda: print('tensorflow' in sys.modules)); main()"
        )
        command = [sys.executable, "-c", program, *arguments]
        result = subprocess.run(command, cwd=trained[0], capture_output=True, text=True)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (status, "False")


def test_another_keras_backend_gets_a_remedy(monkeypatch):
    import keras

    model = tiny_model()
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(dk.InputError, match="KERAS_BACKEND=tensorflow"):
        dk.fine_tune(model, "photos")


def test_editors_see_the_public_names_and_their_signatures():
    import jedi

    project = jedi.Project(Path(dk.__file__).parents[1])
    script = jedi.Script("import densenet_keras as dk\ndk.fine_tune(", project=project)
    assert set(dk.__all__) <= {name.name for name in script.complete(2, 3)}
    assert "unlabelled" in [one.name for one in script.get_signatures()[0].params]


def test_imports_point_down(pytestconfig):
    program = "from importlinter.cli import lint_imports; exit(lint_imports(no_cache=True))"
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=pytestconfig.rootpath, capture_output=True
    )
    assert result.returncode == 0, result.stdout.decode()


@pytest.mark.slow
def test_a_pretrained_name_gives_imagenet_classes():
    from sklearn.datasets import load_sample_images

    pagoda = next(name for name in load_sample_images().filenames if "china" in name)
    assert "palace" in run_cli("predict", "densenet121", pagoda).stdout


@pytest.mark.exhaustive
def test_the_demo_answers_over_both_protocols():
    result = run_cli("demo")
    assert result.returncode == 0, result.stderr
    answers = [line.split() for line in result.stdout.splitlines() if ".png:" in line]
    assert [answer[1] for answer in answers] == list("379379")
