"""The calls in an export's README work as written."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import densenet_keras as dk
from tests.serving.support import photo, tool


@pytest.mark.parametrize(
    "name", ["curl", pytest.param("grpcurl", marks=pytest.mark.slow), "Python"]
)
def test_call(export_dir, server, tmp_path, name):
    folder = shutil.copytree(export_dir, tmp_path / "export")
    (folder / "photo.jpg").write_bytes(photo())
    readme = (folder / "README.md").read_text()
    code = re.search(rf"## {name}\n.*?```\w+\n(.*?)```", readme, re.DOTALL)[1]
    code = code.replace("localhost:8501", f"127.0.0.1:{server.rest_port}")
    code = code.replace("localhost:8500", f"127.0.0.1:{server.grpc_port}")
    [expected] = dk.Client(server.rest_url).predict(photo())

    if name == "Python":
        printed = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
        assert printed.count(repr(expected.classes)) == 2
        return
    path = {"PATH": f"{Path(tool(name)).parent}{os.pathsep}{os.environ['PATH']}"}
    reply = json.loads(subprocess.check_output(["sh", "-c", code], cwd=folder, env=path))
    if name == "curl":
        classes = reply["predictions"][0]["classes"]
    else:
        classes = [base64.b64decode(n).decode() for n in reply["outputs"]["classes"]["string_val"]]
    assert classes == list(expected.classes)
