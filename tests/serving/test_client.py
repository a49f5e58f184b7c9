import asyncio
import itertools
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import grpc
import numpy as np
import pytest

import densenet_keras as dk
from densenet_keras.client.transport import plain_reason
from densenet_keras.errors import ImageError, ServerError
from densenet_keras.images import read_pixels
from densenet_keras.models import open_classifier
from densenet_keras.server import limits
from tests.formats.support import UNFAMILIAR, familiar_with_photos, probes
from tests.serving.support import CLASSES, Endpoint, local_server, photo, stand_in, tool
from tests.support import tiny_model

protocols = pytest.mark.parametrize("protocol", ["rest_url", "grpc_url"])


def url_on(protocol, port):
    return {
        "rest_url": f"http://127.0.0.1:{port}/v1/models/densenet",
        "grpc_url": f"grpc://127.0.0.1:{port}/densenet",
    }[protocol]


@protocols
def test_large_mixed_job_keeps_its_order_and_matches_keras(server, model, protocol):
    sources = [photo(seed) for seed in range(20)]
    sources[3], sources[9] = b"text", "absent.jpg"
    sources[5], sources[6] = photo(5, kind="TIFF"), read_pixels(photo(6))
    classifier = open_classifier(model)
    with dk.Client(getattr(server, protocol), batch_size=3) as client:
        answers = list(client.probabilities(sources))
        assert client.labels == classifier.spec.labels
        assert client.status() == {1: "AVAILABLE"}
    good = [index for index, answer in enumerate(answers) if not isinstance(answer, ImageError)]
    assert set(range(20)) - set(good) == {3, 9}
    pixels = np.stack([read_pixels(sources[i], classifier.spec.image) for i in good])
    expected = classifier.probabilities(pixels)
    np.testing.assert_allclose([answers[i] for i in good], expected, atol=2e-3)


@protocols
def test_predict_names_files_and_ranks(server, tmp_path, protocol):
    (tmp_path / "a.jpg").write_bytes(photo())
    (tmp_path / "b.jpg").write_bytes(b"")
    client = dk.Client(getattr(server, protocol) + "/versions/1")
    good, bad = client.predict(tmp_path)
    assert (good.file, len(good.classes), good.selected) == (str(tmp_path / "a.jpg"), 5, None)
    assert list(good.scores) == sorted(good.scores, reverse=True)
    assert "empty" in bad.error
    assert sorted(client.predict(photo(), top=99)[0].classes) == sorted(CLASSES)
    assert client.predict([]) == []


@protocols
def test_multi_label_predictions_say_what_is_selected(tagger_server, protocol):
    [prediction] = dk.Client(getattr(tagger_server, protocol)).predict(photo())
    assert prediction.selected == (False, True, False)


@protocols
def test_unfamiliar_and_unsure_are_passed_on_and_counted(tagger_server, protocol):
    def counts():
        metric = Endpoint.of(tagger_server).metric
        names = ("answered", "unfamiliar", "unsure")
        return np.array([metric(f"densenet_keras_{name}_images_total{{") for name in names])

    before, client = counts(), dk.Client(getattr(tagger_server, protocol))
    assert client.labels.multi_label  # Asking for them must not count as an image.
    predictions = client.predict([photo(kind=kind) for kind in ("JPEG", "PNG", "PNG", "GIF")])
    assert [prediction.unfamiliar for prediction in predictions] == [False, True, True, False]
    assert [prediction.unsure for prediction in predictions] == [False, False, False, True]
    assert (counts() - before).tolist() == [4, 2, 1]


@pytest.mark.slow
def test_real_model_says_what_is_unfamiliar_through_the_server(tmp_path):
    dk.export(familiar_with_photos(tiny_model()), tmp_path)
    with local_server(tmp_path) as server:
        for url in (server.rest_url, server.grpc_url):
            assert [one.unfamiliar for one in dk.Client(url).predict(probes())] == UNFAMILIAR
        assert Endpoint.of(server).metric("densenet_keras_unfamiliar_images_total{") == 6


@protocols
def test_export_without_the_flags_has_no_such_keys(server, protocol):
    [prediction] = dk.Client(getattr(server, protocol)).predict(photo())
    assert prediction.to_dict().keys() == {"file", "classes", "scores", "version"}
    assert Endpoint.of(server).metric("densenet_keras_answered_images_total{") == 0


@pytest.mark.parametrize(
    "message",
    [
        "assertion failed: [Image 1: Bad.]\n\t [[{{node Assert/Assert}}]]",
        "2 root error(s) found.\n"
        "  (0) INVALID_ARGUMENT: {{function_node __inference_7}} assertion failed: [Image 1: Bad.]"
        "\n\t [[{{node Assert/Assert}}]]\n\t [[StatefulPartitionedCall/_12]]\n"
        "  (1) INVALID_ARGUMENT: assertion failed: [Image 1: Bad.]\n\t [[{{node Assert/Assert}}]]\n"
        "0 successful operations.\n0 derived errors ignored.",
        "2 root error(s) found.\n  (0) CANCELLED: Function was cancelled before it was started\n"
        "  (1) INVALID_ARGUMENT: {{function_node f}} Image 1: Bad.\n\t [[{{node DecodeJpeg}}]]",
    ],
    ids=["CPU", "GPU", "cancellation first"],
)
def test_tensorflows_errors_are_cut_to_their_cause(message):
    assert plain_reason(message) == "Image 1: Bad."


def test_stream_reads_only_a_few_batches_ahead(server):
    taken = itertools.count()
    sources = (photo() for _ in zip(range(1000), taken, strict=False))
    next(dk.Client(server.rest_url, batch_size=2).stream(sources))
    assert next(taken) <= 8


def test_image_that_only_the_server_refuses_is_isolated(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 20_000)
    sources = [photo(1), photo(2), photo(3, (200, 200), "BMP"), photo(4), photo(5)]
    predictions = dk.Client(server.rest_url).predict(sources)
    assert [bool(prediction.error) for prediction in predictions] == [0, 0, 1, 0, 0]


@protocols
def test_wrong_model_is_an_input_error_and_not_a_bad_image(server, toy_dir, protocol):
    with pytest.raises(dk.InputError, match="This server has version 1 of densenet"):
        dk.Client(getattr(server, protocol) + "x").predict(photo())
    with local_server(toy_dir) as toy, pytest.raises(dk.InputError, match="even a valid image"):
        dk.Client(getattr(toy, protocol)).predict(photo())


@protocols
def test_absent_and_silent_servers(protocol):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = url_on(protocol, port.getsockname()[1])
        with pytest.raises(ServerError, match=r"Cannot reach.*refused.*densenet-keras serve"):
            dk.Client(url, retries=1).predict(photo())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = dk.Client(url_on(protocol, silent.getsockname()[1]), timeout=0.3)
        with pytest.raises(ServerError, match=r"within 0\.3 s"):
            client.predict(photo())


def test_swapped_ports_say_which_is_which(server):
    for url in (url_on("rest_url", server.grpc_port), url_on("grpc_url", server.rest_port)):
        with pytest.raises(ServerError, match="8501 is usual for REST"):
            dk.Client(url, retries=0).status()


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8501",
        "http://localhost:8501",
        "http://localhost:port/v1/models/a",
        "http://user:secret@localhost/v1/models/a",
        "grpc://localhost:8500",
        "ftp://localhost/v1/models/a",
    ],
)
def test_bad_urls(url):
    with pytest.raises(dk.InputError) as caught:
        dk.Client(url)
    assert "secret" not in str(caught.value)


def test_headers_stay_one_line():
    with pytest.raises(dk.InputError, match="header"):
        dk.Client("grpc://localhost/a", headers={"token": "a\r\nb: c"})


@contextmanager
def failing_rest(status, seen):
    def fail(request):
        seen.append(request.headers["Authorization"])
        return status, {}

    with stand_in(fail) as url:
        yield url


@contextmanager
def failing_grpc(code, seen):
    def fail(_, context):
        seen.append(dict(context.invocation_metadata())["authorization"])
        context.abort(grpc.StatusCode[code], "no")

    methods = {"GetModelStatus": grpc.unary_unary_rpc_method_handler(fail)}
    service = grpc.method_handlers_generic_handler("tensorflow.serving.ModelService", methods)
    gateway = grpc.server(ThreadPoolExecutor(1), [service])
    port = gateway.add_insecure_port("127.0.0.1:0")
    gateway.start()
    try:
        yield url_on("grpc_url", port)
    finally:
        gateway.stop(None)


@pytest.mark.parametrize(
    ("gateway", "failure", "calls", "raised"),
    [
        (failing_rest, 429, 2, ServerError),
        (failing_rest, 503, 2, ServerError),
        (failing_rest, 500, 1, ServerError),
        (failing_rest, 504, 1, ServerError),
        (failing_rest, 401, 1, dk.InputError),
        (failing_grpc, "RESOURCE_EXHAUSTED", 2, ServerError),
        (failing_grpc, "UNAVAILABLE", 2, ServerError),
        (failing_grpc, "INTERNAL", 1, ServerError),
        (failing_grpc, "UNAUTHENTICATED", 1, dk.InputError),
    ],
)
def test_headers_are_sent_and_only_passing_failures_retried(gateway, failure, calls, raised):
    seen = []
    with gateway(failure, seen) as url, pytest.raises(raised):
        dk.Client(url, headers={"Authorization": "Bearer x"}, retries=1).status()
    assert seen == ["Bearer x"] * calls


async def through_tls(certificate, key, port, protocol, use):
    """Call `use` with the port of a proxy that adds TLS, as an ingress would."""

    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, inner_writer), pump(inner_reader, writer))

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    context.set_alpn_protocols(["h2"] if protocol == "grpc_url" else [])
    proxy = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    await asyncio.to_thread(use, proxy.sockets[0].getsockname()[1])
    proxy.close()


@protocols
def test_tls_needs_a_trusted_certificate(server, tmp_path, protocol):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [tool("openssl"), *options.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)

    def use(port):
        url = url_on(protocol, port).replace("://", "s://")
        with dk.Client(url, ca_file=certificate) as client:
            assert client.predict(photo())[0].classes
        with dk.Client(url) as client, pytest.raises(ServerError, match="ca_file"):
            client.predict(photo())

    port = getattr(server, protocol.replace("url", "port"))
    asyncio.run(through_tls(certificate, key, port, protocol, use))


@protocols
def test_client_never_imports_tensorflow(server, protocol):
    script = """
import sys, numpy as np, densenet_keras as dk
assert dk.Client(sys.argv[1]).predict(np.zeros((9, 9, 3), "uint8"))[0].classes
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, getattr(server, protocol)], check=True)
