"""The page at `/`, in a real browser."""

import base64
import json
import subprocess

import pytest

import densenet_keras as dk
from tests.serving.support import photo, tool

pytestmark = pytest.mark.slow

FILE_NAME = '<b>it\'s $(touch hacked) "1".jpg'
SEND_FILE = """([type, base64]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], "sent.jpg"));
  const options = { dataTransfer: files, clipboardData: files, bubbles: true };
  document.body.dispatchEvent(new (type === "drop" ? DragEvent : ClipboardEvent)(type, options));
}"""


def choose(page, **files):
    chosen = [{"name": n, "mimeType": "image/jpeg", "buffer": data} for n, data in files.items()]
    page.set_input_files("#files", chosen)
    page.wait_for_selector("li")


def test_photo_gets_bars_and_a_curl_command_that_works(page, server, tmp_path):
    page.goto(server.page_url)
    choose(page, **{"notes.jpg": b"text", FILE_NAME: photo()})
    [expected] = dk.Client(server.rest_url).predict(photo())
    assert page.locator("h2").all_inner_texts() == ["notes.jpg", FILE_NAME]
    assert "Image 0" in page.inner_text(".error")
    assert page.locator(".class").all_inner_texts() == list(expected.classes)
    bar, track = (page.locator(part).first.bounding_box()["width"] for part in (".bar", ".track"))
    assert bar / track == pytest.approx(expected.scores[0], abs=0.01)

    page.locator("summary").last.click()
    page.locator("button").last.click()
    page.wait_for_selector("text=Copied")
    (tmp_path / FILE_NAME).write_bytes(photo())
    tool("curl")
    command = ["sh", "-c", page.evaluate("navigator.clipboard.readText()")]
    reply = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert reply["predictions"][0]["classes"] == list(expected.classes)
    assert not (tmp_path / "hacked").exists()


@pytest.mark.parametrize("event", ["drop", "paste"])
def test_dropped_or_pasted_photo_shows_the_selected_labels(page, tagger_server, event):
    page.goto(tagger_server.page_url)
    page.evaluate(SEND_FILE, [event, base64.b64encode(photo()).decode()])
    page.wait_for_selector("li")
    [expected] = dk.Client(tagger_server.rest_url).predict(photo())
    selected = [name for name, on in zip(expected.classes, expected.selected, strict=True) if on]
    assert page.locator(".chosen .class").all_inner_texts() == selected
