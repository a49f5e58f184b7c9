import io
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pypdf import PdfReader

import densenet_keras as dk
from densenet_keras.data import Problem
from densenet_keras.evaluation import Evaluation
from densenet_keras.report import Teaching
from densenet_keras.report.charts import calibration
from densenet_keras.spec import LabelSpec
from tests.report.samples import guesses

HOSTILE = '<img src=x onerror="alert(1)">'
LONG_NAMES = [f"Tomato leaf with a very long common name, kind {n}x" for n in range(60)]
PHONE = {"width": 360, "height": 740}
STORED = Path(__file__).parents[1] / "stored" / "format-1" / "run"


def test_a_label_is_doubted_only_when_the_model_favours_another_answer():
    scores = np.array([[0.01, 0.33, 0.33, 0.33], [0.9, 0.1, 0, 0], [0.005, 0, 0.995, 0]])
    found = dk.mistakes(Evaluation(LabelSpec(tuple("abcd")), np.zeros(3, int), scores))
    verdicts = [(m.row, m.suspect, m.looks_mislabelled) for m in found]
    assert verdicts == [(2, "c", True), (0, "b", False)]


def test_a_missed_label_is_a_mistake_and_an_ignored_one_is_not():
    truth, scores = np.array([[1, 1], [1, np.nan]]), np.array([[0.9, 0.01], [0.9, 0.99]])
    (mistake,) = dk.mistakes(Evaluation(LabelSpec(("a", "b"), (0.5, 0.5)), truth, scores))
    assert (mistake.suspect, mistake.labelled, mistake.missed) == ("b", "a, b", True)
    assert mistake.looks_mislabelled


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_report_of_this_release_or_an_earlier_one_is_replaced(multi_label, tmp_path):
    path = shutil.copy(STORED / "report.html", tmp_path)
    for name in ("first", "second"):
        dk.write_report(guesses("ab", multi_label, images=10), path, model_name=name)
        assert name in Path(path).read_text()


@pytest.mark.parametrize(
    "content", [b"PK\3\4", b"file,label\n", b"<!doctype html><title>Accuracy "]
)
def test_no_other_file_is_replaced(content, tmp_path):
    (tmp_path / "mine").write_bytes(content)
    (tmp_path / "link.html").symlink_to("mine")
    for path in (tmp_path / "mine", tmp_path / "link.html", tmp_path):
        with pytest.raises(dk.InputError, match="is not a report"):
            dk.write_report(guesses("ab"), path)
    assert (tmp_path / "mine").read_bytes() == content
    with pytest.raises(dk.InputError, match="does not exist"):
        dk.write_report(guesses("ab"), tmp_path / "none" / "report.html")


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize(("classes", "images"), [(2, 1), (3, 2), (500, 600)])
def test_any_amount_of_data_gives_a_small_report(classes, images, multi_label, tmp_path):
    result = guesses([*map(str, range(classes))], multi_label, images, files=[], source=None)
    history = [{"epoch": 1, "phase": "training", "loss": 0.5, "val_mean_auroc": None}]
    dk.write_report(result, tmp_path / "report.html", history=history, best=history[0])
    page = (tmp_path / "report.html").read_text()
    assert len(page) < 400_000 and not re.search(r"\bnan\b|>None<", page)


def test_points_with_few_images_are_joined_on_the_calibration_chart():
    scores = np.r_[[0.05] * 10, 0.15, 0.25, 0.35, 0.45, 0.55, [0.9] * 10, 0.75]
    truth = np.r_[[0] * 10, 1, 0, 0, 1, 0, [1] * 11]
    result = Evaluation(LabelSpec(("a",), (0.5,)), truth[:, None], scores[:, None])
    ((line, _),) = calibration(result).lines
    assert line.x == pytest.approx([0.05, 0.35, 9.75 / 11]) and line.y.tolist() == [0, 0.4, 1]


def test_a_report_without_heat_maps_needs_no_tensorflow():
    code = "import sys, densenet_keras.report; sys.exit('tensorflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def show(page, tmp_path):
    def show(result, **keywords):
        dk.write_report(result, tmp_path / "report.html", **keywords)
        page.set_content((tmp_path / "report.html").read_text())
        return page

    return show


def rows(page, table):
    found = page.locator(f"{table} tbody tr")
    return found.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")


def off_screen(page):
    """The elements that reach past the screen, other than the matrix that says it scrolls."""
    return page.evaluate(
        """[...document.querySelectorAll('body *:not(#matrix *)')]
            .filter(one => one.getBoundingClientRect().right > innerWidth)
            .map(one => one.tagName)"""
    )


def left_edges(locator, words):
    """Where each of the words is drawn in an element."""
    return locator.evaluate(
        """(element, words) => words.map(word => {
            const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
            while (!texts.nextNode().data.includes(word));
            const range = new Range(), at = texts.currentNode.data.indexOf(word);
            range.setStart(texts.currentNode, at);
            range.setEnd(texts.currentNode, at + word.length);
            return range.getBoundingClientRect().left;
        })""",
        words,
    )


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "multi_label"), [(2, False), (25, False), (10, True)])
def test_the_report_stands_alone_and_keeps_names_as_text(classes, multi_label, show):
    names = [HOSTILE, *LONG_NAMES[1:classes]]
    page = show(
        guesses(names, multi_label, by=(HOSTILE, [HOSTILE, "b"] * 150)),
        problems=[Problem(HOSTILE, "unreadable", HOSTILE)],
        settings={"command": HOSTILE},
        class_counts={"train": dict.fromkeys(names, 3)},
        **dict.fromkeys(["model_name", "reading"], HOSTILE),
        notes=[HOSTILE],
    )
    assert HOSTILE in page.locator("#classes td.name").all_inner_texts()
    assert page.locator("#mistakes img").count() == 12
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.get_by_role("heading", name="ROC curve").count() == (classes != 25)
    for media, width in [("screen", 1200), ("screen", 780), ("screen", 360), ("print", 700)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert not off_screen(page), (media, width)


@pytest.mark.slow
def test_print_has_every_class_every_column_and_every_listed_mistake(show):
    result = guesses(LONG_NAMES, images=360)
    page = show(result)
    pages = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    text = "".join("".join(one.extract_text() for one in pages).split())
    table, matrix = text.partition("Allclasses")[2].split("Confusionmatrix")
    for name in LONG_NAMES:
        assert name.replace(" ", "") in table and name.replace(" ", "") in matrix
    assert "".join(map(str, range(1, 61))) in matrix
    assert all(f"x/{mistake.row}.jpg" in text for mistake in dk.mistakes(result)[:212])


@pytest.mark.slow
def test_many_classes_lead_with_the_weakest_and_the_most_confused(show):
    truth = np.arange(600) % 60
    answers = np.where(truth == 41, 7, truth)
    answers[12] = 13
    result = Evaluation(LabelSpec(tuple(LONG_NAMES)), truth, np.eye(60)[answers], "test")
    page = show(result)
    page.set_viewport_size(PHONE)
    headings = page.locator("h2").all_inner_texts()
    assert headings[:2] == ["Weakest classes", "Most confused pairs"]
    assert [row[0] for row in rows(page, "#weakest")[:2]] == [LONG_NAMES[41], LONG_NAMES[12]]
    assert rows(page, "#confused")[0] == [LONG_NAMES[41], LONG_NAMES[7], "10"]
    assert rows(page, "#matrix")[41][:9] == [f"42 {LONG_NAMES[41]}", *[""] * 7, "10"]
    assert page.get_by_text("Scroll sideways").is_visible()


@pytest.mark.slow
def test_right_to_left_names_and_double_spaces_are_shown_as_they_are(show):
    cat, dog, file = "قطة", "כלב", "/صور/حديقة/12  b.jpg"
    labels, scores = LabelSpec((cat, dog)), np.array([[0.97, 0.03]] * 2)
    result = Evaluation(labels, np.array([1, 0]), scores, files=[file, "other.jpg"])
    page = show(result, problems=[Problem("a.jpg", "duplicate", f"It is identical to {file}.")])
    caption = page.locator("#mistakes figcaption")
    in_path = ["صور", "حديقة", "12", "b.jpg"]
    for element, words in [
        (caption, [cat, "97%", "labelled", dog]),
        (caption.locator("small"), in_path),
        (page.locator("#problems li"), ["identical", *in_path]),
    ]:
        edges = left_edges(element, words)
        assert edges == sorted(edges)
    assert file in caption.inner_text()


@pytest.mark.slow
def test_what_is_left_out_or_leans_high_is_said(show):
    unreadable = Problem("bad.jpg", "unreadable", "It is empty.")
    result = guesses("abc", split="validation", left_out=1, problems=[unreadable])
    result = replace(result, truth=result.truth.clip(0, 1))
    problems = [Problem(f"{n}.jpg", "duplicate_leak", "It is identical.") for n in range(500)]
    page = show(result, model_name="runs/leaves", problems=problems, settings={"command": None})
    wrong = len(dk.mistakes(result))
    for element, expected in [
        ("#model", "runs/leaves"),
        ("#headline", "leans high"),
        ("#notes", "left out: 1"),
        ("#notes", 'none of these images has them: "c"'),
        ("#mistake-count", f"wrong about {wrong} of 300 images. These are the worst 12"),
        ("#mistakes summary", f"The other {wrong - 12}"),
        ("#problems", "bad.jpg: It is empty."),
        ("#problems", "Duplicate leak: 500"),
        ("#problems summary", "The next 200 of the other 497"),
        ("body", "No command repeats it"),
    ]:
        assert expected in page.inner_text(element)


@pytest.mark.slow
def test_the_curve_marks_the_score_of_the_kept_model(show):
    history = [
        {"epoch": 1, "phase": "training", "loss": 0.9, "val_loss": 0.5, "val_accuracy": 0.9},
        {"epoch": 2, "phase": "training", "loss": 0.4, "val_loss": 0.3, "val_accuracy": 0.98},
        {"epoch": 2, "phase": "final head", "val_loss": 0.2, "val_accuracy": 0.96},
    ]
    chart = show(guesses("abc"), history=history, best=history[-1]).locator("#learning figure")
    assert "the kept model: 96.0%" in chart.first.inner_text()
    heights = chart.first.locator("circle").evaluate_all("all => all.map(c => c.cy.baseVal.value)")
    assert np.interp(heights[2], heights[1::-1], [0.98, 0.9]) == pytest.approx(0.96)


@pytest.mark.slow
def test_the_figures_of_a_careful_run_are_shown(show):
    names = ["well", "ill"]
    folds, training = guesses(names, images=400, split="cross-validation"), guesses(names, seed=2)
    training = replace(training, truth=np.r_[1 - training.truth[:9], training.truth[9:]])
    result = guesses(names, images=80, split="validation", seed=1, cross_validation=folds)
    page = show(
        result,
        reading="Labels: from the folders\nGroups: none",
        class_counts={"train": {"well": 7, "ill": 5}, "validation": {"well": 2}, "test": {}},
        unseen_training=training,
        teaching=Teaching("dinov2-small", 2000, 1500, 0.97, 0.85, 0.95),
    )
    low, high = folds.interval()
    assert (
        page.inner_text("h1") == f"Accuracy {folds.score:.1%} 95% interval: {low:.1%} to {high:.1%}"
    )
    assert "cross-validation" in page.inner_text("#headline")
    assert "always guessing gets 50.0%" in page.inner_text("#headline")
    assert f"AUROC {result.auroc:.3f}" in page.locator("figcaption").first.inner_text()
    assert rows(page, "#sensitivity")[1][:2] == ["ill", f"{result.sensitivity['ill']['0.9']:.3f}"]
    assert rows(page, "#answerable")[2][:2] == ["99%", f"{result.answerable[2]['share']:.0%}"]
    assert page.locator("#calibration polyline").count() == 2
    assert [row[1] for row in rows(page, "#teaching")] == ["85.0%", "95.0%", "+10.0%", "97.0%"]
    assert rows(page, "#counts") == [["well", "7", "2"], ["ill", "5", "0"]]
    assert "Labels: from the folders" in page.inner_text("#reading")
    doubted = [training.files[m.row] for m in dk.mistakes(training) if m.looks_mislabelled]
    assert f"{len(doubted)} of 300 training images" in page.inner_text("#doubtful")
    assert doubted[0].removeprefix("photos/") in page.inner_text("#doubtful")
