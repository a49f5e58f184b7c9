import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.serving.support import tool
from tests.support import write_shapes

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if lacking := sorted(test.nodeid for test in skipped if "shared" in test.longrepr[2]):
        terminalreporter.section("skipped for lack of the data in ../shared")
        terminalreporter.line("\n".join(lacking))


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Class folders that a tiny network learns in seconds."""
    folder = tmp_path_factory.mktemp("photos")
    write_shapes(folder / "train", per_class=24, seed=0)
    write_shapes(folder / "test", per_class=6, seed=1)
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, an alert or a request to another host."""
    problems = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or problems.append(sent.url))
        yield page
    assert not problems
