"""The page at `/`, in a real browser, and behind a real nginx."""

import base64
import json
import os
import shlex
import signal
import socket
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

import densenet_keras as dk
from tests.serving.support import local_server, photo, save_fixed, tool, wait_until
from tests.support import run_cli

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

FILE_NAME = '<b>it\'s  $(touch hacked) "1".jpg'
SEND_FILE = """([type, base64]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], "image.png"));
  const options = { dataTransfer: files, clipboardData: files, bubbles: true };
  document.body.dispatchEvent(new (type === "drop" ? DragEvent : ClipboardEvent)(type, options));
}"""
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {}
http {
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  server { listen 127.0.0.1:%d; location /photos/ { proxy_pass %s; } }
}
"""


def choose(page, **files):
    """Returns the new cards, once they have their answers."""
    chosen = [{"name": n, "mimeType": "image/jpeg", "buffer": data} for n, data in files.items()]
    page.set_input_files("#files", chosen)
    expect(page.get_by_text("Classifying")).to_have_count(0)
    return page.locator("article").all()[: len(files)]


def copied_command(page, card):
    card.locator("summary").click()
    card.locator("button").click()
    expect(card.locator("button")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def run_curl(command, folder):
    tool("curl")
    return json.loads(subprocess.check_output(["sh", "-c", command], cwd=folder))["predictions"][0]


def test_photo_gets_bars_and_a_curl_command_that_works(page, server, tmp_path):
    page.goto(server.page_url)
    text, card = choose(page, **{"notes.jpg": b"text", FILE_NAME: photo()})
    [expected] = dk.Client(server.rest_url).predict(photo())
    assert page.locator("h2").all_inner_texts() == ["notes.jpg", FILE_NAME]
    assert text.locator(".error").inner_text().startswith("The file is not an image")
    assert page.locator(".class").all_inner_texts() == list(expected.classes)
    bar, track = (page.locator(part).first.bounding_box()["width"] for part in (".bar", ".track"))
    assert bar / track == pytest.approx(expected.scores[0], abs=0.01)
    assert not card.locator(".warning:visible, .legend:visible, .nothing:visible").all()

    (tmp_path / FILE_NAME).write_bytes(photo())
    assert run_curl(copied_command(page, card), tmp_path)["classes"] == list(expected.classes)
    assert not (tmp_path / "hacked").exists()


def dicom(path):
    from pydicom import Dataset, uid

    scan = Dataset()
    scan.SOPClassUID, scan.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    scan.set_pixel_data(np.arange(48 * 64, dtype=np.uint16).reshape(48, 64), "MONOCHROME2", 12)
    scan.save_as(path, enforce_file_format=True)
    return path.read_bytes()


def test_page_answers_every_file_as_the_client_does(page, server, tmp_path):
    client = dk.Client(server.rest_url)
    files = {f"-{kind}": photo(n, kind=kind) for n, kind in enumerate(["HEIF", "AVIF", "TIFF"])}
    files["scan.dcm"] = dicom(tmp_path / "scan.dcm")
    page.goto(server.page_url)
    cards = choose(page, **files)
    for card, expected in zip(cards, client.predict(list(files.values())), strict=True):
        assert card.locator(".class").all_inner_texts() == list(expected.classes)
        scores = [float(text[:-1]) / 100 for text in card.locator(".score").all_inner_texts()]
        assert scores == pytest.approx(expected.scores, abs=0.0006)
        expect(card.locator("img")).to_be_visible()
        expect(card.locator("img")).to_have_js_property("naturalHeight", 264)

    (tmp_path / "-HEIF").write_bytes(files["-HEIF"])
    program, *arguments = shlex.split(copied_command(page, cards[0]))
    result = run_cli(*arguments, cwd=tmp_path)
    assert (program, result.returncode) == ("densenet-keras", 0), result.stderr
    assert cards[0].locator(".class").first.inner_text() in result.stdout


def test_pasted_image_can_be_saved_for_its_command(page, tagger_server, tmp_path):
    page.goto(tagger_server.page_url)
    page.evaluate(SEND_FILE, ["paste", base64.b64encode(photo(kind="PNG")).decode()])
    command = copied_command(page, page.locator("article"))
    with page.expect_download() as download:
        page.get_by_text("Save it as").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    assert run_curl(command, tmp_path)["unfamiliar"]


def test_labels_are_shown_against_their_thresholds(page, tagger_server):
    page.goto(tagger_server.page_url)
    page.evaluate(SEND_FILE, ["drop", base64.b64encode(photo()).decode()])
    expect(page.locator(".score")).to_have_text(
        ["39.0% < 50.0%", "✓ 33.0% ≥ 25.0%", "12.5% < 50.0%"]
    )
    assert page.locator("li").nth(1).get_attribute("class") == "chosen"
    tick, track = (page.locator(part).nth(1).bounding_box() for part in (".tick", ".track"))
    assert (tick["x"] - track["x"]) / track["width"] == pytest.approx(0.25, abs=0.02)
    assert page.is_visible(".legend")
    assert not page.is_visible(".nothing")


def test_cards_say_what_is_unfamiliar_or_unsure(page, tagger_server):
    page.goto(tagger_server.page_url)
    cards = choose(page, **{kind: photo(kind=kind) for kind in ("JPEG", "PNG", "GIF")})
    shown = [card.locator(".warning:visible b").all_inner_texts() for card in cards]
    assert shown == [[], ["Unfamiliar."], ["Unsure."]]


def test_status_and_cards_follow_the_server(page, tmp_path, quick_polling):
    page.set_viewport_size({"width": 320, "height": 640})
    status = page.locator("#status")
    with local_server(save_fixed(tmp_path / "1", (1.0, 0.0))) as server:
        page.goto(server.page_url)
        expect(status).to_have_text("Serving version 1")
        choose(page, first=photo())
        save_fixed(tmp_path / "2", (0.25, 0.125), (0.5, 0.5))
        expect(status).to_have_text("Serving version 2")
        [card] = choose(page, second=photo())
        assert "No label is selected" in card.inner_text()
        expect(page.locator(".version")).to_have_text([f"Answered by version {n}" for n in (2, 1)])

        (tmp_path / "3").mkdir()
        (tmp_path / "3/saved_model.pb").write_bytes(b"half a copy")
        expect(status).to_contain_text("Serving version 2Version 3 did not load")
        assert page.locator(".score").nth(2).inner_text() == "100.0%"
        overflows = "(all) => all.filter((part) => part.scrollWidth > part.clientWidth).length"
        assert page.locator("html, .score").evaluate_all(overflows) == 0
    expect(status).to_have_text("The server is not answering.")
    with local_server(tmp_path / "1", rest_port=server.rest_port):
        expect(status).to_have_text("Serving version 1")


@contextmanager
def nginx(server, folder):
    """With its default limits. Yields its process, and the page's URL under a prefix."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "nginx.conf").write_text(NGINX_CONFIG % (port, server.page_url))
    command = [tool("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            wait_until((folder / "nginx.pid").exists)
            yield process, f"http://127.0.0.1:{port}/photos/"
        finally:
            process.kill()


def test_failures_of_a_proxy_are_explained(page, tmp_path):
    export = save_fixed(tmp_path / "export/1", (1.0, 0.0))
    with local_server(export) as server, nginx(server, tmp_path) as (_, url):
        page.goto(url)
        large, small = choose(page, large=photo(size=(800, 600), kind="BMP"), small=photo())
        assert "too large for the proxy" in large.locator(".error").inner_text()
        assert large.locator(".error code").inner_text() == "client_max_body_size"
        assert "Answered by version 1" in small.inner_text()
        server.stop()
        [card] = choose(page, late=photo())
        assert "no answer from the server (502 Bad Gateway)" in card.inner_text()
        expect(page.locator("#status")).to_contain_text("502 Bad Gateway")


def test_page_gives_up_on_a_hung_server(page, tagger_server, tmp_path):
    page.clock.install()
    with nginx(tagger_server, tmp_path) as (proxy, url):
        page.goto(url)
        expect(page.locator("#status")).to_have_text("Serving version 1")
        os.kill(proxy.pid, signal.SIGSTOP)
        files = [{"name": name, "mimeType": "image/jpeg", "buffer": photo()} for name in "ab"]
        with page.expect_request("**/*:predict"):
            page.set_input_files("#files", files)
        for seconds in (5, 5, 21):  # The status call times out first.
            page.clock.run_for(1000 * seconds)
        expect(page.locator("#status")).to_have_text("The server is not answering.")
        expect(page.locator(".message")).to_contain_text(["did not answer within 30 seconds"] * 2)
