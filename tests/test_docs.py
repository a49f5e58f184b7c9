"""The manual is true: its links lead somewhere, its reference is current, and its examples run."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import densenet_keras as dk
from tests.support import write_shapes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# An example that cannot run here says why, in a comment just above it.
EXAMPLE = re.compile(r"(<!-- Not run: .*? -->\n)?```(sh|python)\n(.*?)```", re.DOTALL)
pages = pytest.mark.parametrize("manual", PAGES, ids=lambda path: path.name)


def anchors(path):
    titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pages
def test_links_lead_somewhere(manual):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", manual.read_text()):
        target = manual.parent / path if path else manual
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_reference_is_current():
    script = runpy.run_path(ROOT / "docs/write_reference.py")
    assert script["PAGE"].read_text() == script["reference"](), "run docs/write_reference.py"


def examples_in(manual):
    found = EXAMPLE.findall(manual.read_text())
    return [(language, code) for excuse, language, code in found if not excuse]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """What the manual's reader is taken to have: photos, a run and an export."""
    folder = tmp_path_factory.mktemp("reader")
    write_shapes(folder / "photos", per_class=6, seed=0)
    for seed, name in enumerate(("more-photos", "february", "audit"), 1):
        write_shapes(folder / name, per_class=6, seed=seed)
    shutil.copytree(folder / "photos/green", folder / "more-leaves")
    shutil.copy(folder / "photos/green/0.jpg", folder / "leaf.jpg")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        dk.fine_tune("densenet-bc-10-8", "photos", out="runs/photos")
        dk.export("runs/photos", "models/photos")
    return folder


def tiered(path):
    mark = pytest.mark.slow if path.name == "updating.md" else pytest.mark.exhaustive
    return pytest.param(path, marks=mark, id=path.name)


@pytest.mark.parametrize("manual", [tiered(path) for path in PAGES if examples_in(path)])
def test_the_examples_run(manual, workspace, tmp_path):
    folder = shutil.copytree(workspace, tmp_path / "reader")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with dk.Server(workspace / "models/photos", rest_port=0, grpc_port=0) as server:
        for language, code in examples_in(manual):
            for run in re.findall(r'out[ =]"?(runs/\w+)', code):
                shutil.rmtree(folder / run, ignore_errors=True)
            if "densenet-keras serve" in code:
                code = serving_in_the_background(code)
            else:
                code = code.replace("localhost:8501", f"localhost:{server.rest_port}")
                code = code.replace("localhost:8500", f"localhost:{server.grpc_port}")
            command = {
                "sh": ["bash", "-euo", "pipefail", "-c", code],
                "python": [sys.executable, "-c", f"import densenet_keras as dk\n{code}"],
            }[language]
            done = subprocess.run(
                command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{code}\n{done.stderr[-2000:]}"


def serving_in_the_background(code):
    """As a reader does in a second terminal: start it, wait for its addresses, stop it after."""
    wait = r"exec 3< <(exec \1); server=$!; trap 'kill $server; wait $server' EXIT; read -ru 3"
    return re.sub(r"(?m)^(densenet-keras serve [^#&\n]*).*", wait, code)
