"""What the client learns of the version behind a URL: its number, and what it has learned."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import densenet_keras as dk
from densenet_keras.data import Seen
from tests.serving.support import local_server, photo, save_fixed, stand_in, wait_until
from tests.support import write_shapes


def test_each_prediction_names_its_version_during_a_swap(tmp_path, quick_polling):
    save_fixed(tmp_path / "1", (0.75, 0.25))
    with local_server(tmp_path) as server, ThreadPoolExecutor() as threads:
        clients = [dk.Client(url, batch_size=1) for url in (server.rest_url, server.grpc_url)]
        seen = [set() for _ in clients]

        def ask(client, answers):
            for prediction in client.stream(itertools.repeat(photo(), 100_000)):
                answers.add((prediction.version, prediction.scores[0]))
                if prediction.version == 2:
                    return

        asking = threads.map(ask, clients, seen, timeout=60)
        wait_until(lambda: all(seen))
        save_fixed(tmp_path / "2", (0.875, 0.125))
        list(asking)
    assert seen == [{(1, 0.75), (2, 0.875)}] * 2


def tf_serving(loaded, labels=None):
    """TF Serving's REST replies, for a model whose one score is its version.

    `loaded` gives the versions that are loaded, anew for each request.
    """

    def answer(request):
        url = r"/v1/models/densenet(?:/versions/(\d+)|/labels/(\w+))?(/metadata|:predict)"
        if not (parts := re.fullmatch(url, request.path)):
            return 400, {"error": f"Malformed request: GET {request.path}"}
        versions = next(loaded)
        version = int(parts[1] or (labels[parts[2]] if parts[2] else max(versions)))
        if version not in versions:
            return 404, {"error": f"Servable not found for request: Specific(densenet, {version})"}
        if parts[3] == "/metadata":
            return 200, {"model_spec": {"name": "densenet", "version": str(version)}}
        return 200, {"outputs": {"classes": [["a"]], "probabilities": [[version]]}}

    return answer


@pytest.mark.parametrize(
    ("suffix", "loaded", "expected"),
    [
        ("", [{1, 2}], [2, 2]),
        ("/versions/1", [{1, 2}], [1, 1]),
        ("/labels/stable", [{1, 2}], [1, 1]),
        ("", [{1}, {1, 2}], [1, 2]),
        ("", [{1}, {2}], [2, 2]),
    ],
    ids=["newest", "pinned", "label", "loaded between two calls", "replaced between two calls"],
)
def test_version_from_tf_serving_whose_replies_name_none(suffix, loaded, expected):
    states = itertools.chain(loaded, itertools.repeat(loaded[-1]))
    with stand_in(tf_serving(states, {"stable": 1})) as url:
        client = dk.Client(url + suffix)
        predictions = [client.predict(photo())[0] for _ in expected]
        assert (client.spec, client.labels.names) == (None, ("a",))
    assert [(p.version, p.scores[0]) for p in predictions] == [(n, n) for n in expected]


def test_version_is_not_guessed_where_it_cannot_be_known():
    replicas = tf_serving(itertools.cycle([{1}, {2}]))
    only_predictions = tf_serving(itertools.repeat({1}))

    def gateway(request):
        return only_predictions(request) if request.command == "POST" else (403, {})

    for answer in (replicas, gateway):
        with stand_in(answer) as url:
            [prediction] = dk.Client(url).predict(photo())
        assert (prediction.classes, prediction.version) == (("a",), None)


def scans_of_eight_patients(folder, seed):
    write_shapes(folder, per_class=8, seed=seed)
    files = sorted(path.relative_to(folder) for path in folder.rglob("*.jpg"))
    rows = [f"{file},{file.parent},p{file.stem}" for file in files]
    (folder / "labels.csv").write_text("\n".join(["file,label,patient", *rows]))
    return dk.load_dataset(folder / "labels.csv", group_column="patient")


def test_server_tells_which_files_were_learned_but_not_which_groups(tmp_path):
    scans, later_scans = (scans_of_eight_patients(tmp_path / str(seed), seed) for seed in (0, 1))
    splits = scans.prepare()
    assert later_scans.unlearned(splits.seen).learned > 0
    export = save_fixed(tmp_path / "export/1", (1.0, 0.0), seen=splits.seen.encode(), familiar="x")
    with local_server(export) as server:
        for url in (server.rest_url, server.grpc_url):
            spec = dk.Client(url).spec
            assert (spec.image.height, spec.familiar) == (32, "")
            assert set(scans.unlearned(Seen.of(spec)).split.names) == set(splits.validation.names)
            assert later_scans.unlearned(Seen.of(spec)).learned == 0


@pytest.mark.parametrize("protocol", ["rest_url", "grpc_url"])
def test_thresholds_that_float32_rounds_are_still_the_same_labels(protocol, tmp_path):
    folder = save_fixed(tmp_path / "1", (0.5, 0.25, 0.125), (0.1, 1 / 3, 0.7))
    with local_server(folder) as server, dk.Client(getattr(server, protocol)) as client:
        (scores,) = client.probabilities([photo()])
    assert scores.tolist() == [0.5, 0.25, 0.125]
