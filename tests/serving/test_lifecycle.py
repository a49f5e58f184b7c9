"""Starting, switching versions and stopping."""

import asyncio
import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import densenet_keras as dk
from densenet_keras import processor
from densenet_keras.inference.runtime import open_runtime
from densenet_keras.server import limits
from tests.serving.support import QUEUED, Endpoint, local_server, serve_command, wait_until

pytestmark = pytest.mark.usefixtures("quick_polling")


def states(endpoint):
    rows = endpoint.model()[1]["model_version_status"]
    return [(int(row["version"]), row["state"], row["status"]["error_code"]) for row in rows]


def factor(endpoint):
    return endpoint.model(":predict", {"instances": [1]})[1]["predictions"][0]


def test_new_version_takes_over_with_no_failed_request(toy_dir, toy_versions):
    with local_server(toy_dir) as server, ThreadPoolExecutor() as threads:
        toy, seen, started = Endpoint.of(server), set(), threading.Barrier(3)

        def ask_until_switched(ask):
            seen.add(ask())
            started.wait(30)
            wait_until(lambda: ask() == 2)

        asking = [
            threads.submit(ask_until_switched, ask)
            for ask in (lambda: factor(toy), lambda: toy.predict(x=[1.0])["y"][0])
        ]
        started.wait(30)
        slow = threads.submit(toy.model, ":predict", {"signature_name": "spin", "inputs": [1.5]})
        shutil.copytree(toy_versions / "2", toy_dir / "next").rename(toy_dir / "2")
        for asker in asking:
            asker.result()
        assert seen == {1}
        assert slow.result()[0] == 200
        assert states(toy) == [(2, "AVAILABLE", "OK"), (1, "END", "OK")]
        assert toy.model("/versions/1:predict", {"instances": [1]})[0] == 404

        shutil.rmtree(toy_dir / "2")
        wait_until(lambda: factor(toy) == 1)


def test_broken_version_leaves_the_old_one_serving_until_mended(toy_dir, toy_versions):
    with local_server(toy_dir) as server:
        toy = Endpoint.of(server)
        (toy_dir / "2").mkdir()
        (toy_dir / "2/saved_model.pb").write_bytes(b"half a copy")
        wait_until(lambda: states(toy) == [(2, "END", "UNKNOWN"), (1, "AVAILABLE", "OK")])
        assert factor(toy) == 1
        with local_server(toy_dir) as restarted:
            assert factor(Endpoint.of(restarted)) == 1

        shutil.copytree(toy_versions / "2", toy_dir / "2", dirs_exist_ok=True)
        wait_until(lambda: factor(toy) == 2)


def test_broken_version_is_forgotten_once_it_is_deleted(toy_dir):
    (toy_dir / "2").mkdir()
    (toy_dir / "2/saved_model.pb").write_bytes(b"half a copy")
    with local_server(toy_dir) as server:
        toy = Endpoint.of(server)
        assert states(toy)[0] == (2, "END", "UNKNOWN")
        shutil.rmtree(toy_dir / "2")
        wait_until(lambda: states(toy) == [(1, "AVAILABLE", "OK")])


def test_export_made_again_under_the_same_number_is_picked_up(toy_dir, toy_versions):
    with local_server(toy_dir) as server:
        toy = Endpoint.of(server)
        shutil.rmtree(toy_dir)
        assert factor(toy) == 1
        shutil.copytree(toy_versions / "2", toy_dir / "1")
        wait_until(lambda: factor(toy) == 2)


def test_only_a_broken_version_is_an_input_error(toy_dir):
    (toy_dir / "1/saved_model.pb").write_bytes(b"half a copy")
    with pytest.raises(dk.InputError, match="not a complete SavedModel"):
        local_server(toy_dir).start()


@pytest.mark.parametrize("port", ["rest_port", "grpc_port"])
def test_port_of_another_server_is_refused(toy, toy_dir, port):
    with pytest.raises(dk.InputError, match=f"already in use.*--{port.replace('_', '-')}"):
        local_server(toy_dir, **{port: getattr(toy, port)}).start()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"name": "a/b"}, "model name"),
        ({"rest_port": 70_000}, "65535"),
        ({"host": ""}, "host"),
        ({"precision": "half"}, "float32 or bfloat16"),
    ],
)
def test_bad_options(toy_dir, options, words):
    with pytest.raises(dk.InputError, match=words):
        local_server(toy_dir, **options).start()


def test_bfloat16_is_served_only_where_the_processor_has_it(toy_dir, monkeypatch):
    monkeypatch.setattr(processor, "has_bfloat16", lambda: False)
    with pytest.raises(dk.InputError, match="no bfloat16"):
        local_server(toy_dir, precision="bfloat16")
    monkeypatch.setattr(processor, "has_bfloat16", lambda: True)
    asked = []

    def open_in_float32(folder, precision):  # This processor may really lack it.
        asked.append(precision)
        return open_runtime(folder)

    monkeypatch.setattr("densenet_keras.server.version_watcher.open_runtime", open_in_float32)
    with local_server(toy_dir, precision="bfloat16"):
        assert asked == ["bfloat16"]


def test_mistakes_are_reported_before_tensorflow_is_imported(toy, toy_dir):
    script = f"""
import sys, densenet_keras as dk
for folder in ({str(toy_dir / "absent")!r}, {str(toy_dir)!r}):
    try:
        dk.Server(folder, rest_port=0, grpc_port={toy.grpc_port}).start()
    except dk.InputError as error:
        print(error, "tensorflow" in sys.modules)
"""
    absent, busy = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert "does not exist" in absent
    assert "already in use" in busy
    assert busy.endswith("False")


def test_works_inside_an_event_loop_and_frees_its_ports(toy_dir):
    async def notebook_cell(**ports):
        with local_server(toy_dir, **ports) as server:
            assert factor(Endpoint.of(server)) == 1
        return {"rest_port": server.rest_port, "grpc_port": server.grpc_port}

    asyncio.run(notebook_cell(**asyncio.run(notebook_cell())))


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def spin(seconds):
    return {"signature_name": "spin", "inputs": [seconds]}


def test_stopping_cuts_off_requests_that_outlast_the_drain(toy_dir, monkeypatch):
    monkeypatch.setattr(limits, "DRAIN_SECONDS", 0.2)
    with local_server(toy_dir) as server, ThreadPoolExecutor() as pool:
        toy = Endpoint.of(server)
        calls = [
            pool.submit(toy.predict, "spin", seconds=[40.0]),
            pool.submit(toy.model, ":predict", spin(40)),
        ]
        wait_until(lambda: toy.metric(QUEUED) == 2)
        pool.submit(server.stop).result(10)
        assert all(call.exception(10) for call in calls)


@pytest.mark.slow
def test_sigterm_drains_requests_in_flight_but_not_abandoned_ones(toy_dir):
    with serve_command(toy_dir) as (process, toy), ThreadPoolExecutor() as pool:
        body, endless = (json.dumps(sent).encode() for sent in ({"instances": [3]}, spin(600)))
        with toy.begin_upload(endless, sent=len(endless)):
            wait_until(lambda: toy.metric(QUEUED) == 1)
        with toy.begin_upload(body, sent=5) as upload:
            over_grpc = toy.stub.Predict.future(toy.request("spin", seconds=[2.0]))
            over_rest = pool.submit(toy.model, ":predict", spin(2))
            wait_until(lambda: toy.metric(QUEUED) == 3)
            process.send_signal(signal.SIGTERM)
            wait_until(lambda: refuses_connections(toy.rest_port))
            upload.sendall(body[5:])
            assert upload.makefile("rb").read().endswith(b'{"predictions": [3.0]}')
        assert over_rest.result()[0] == 200
        assert over_grpc.result().outputs["turns"].int_val[0] > 0
        assert process.wait(15) == 0
