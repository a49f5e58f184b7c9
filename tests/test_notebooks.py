import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
MACHINE_PATH = r"(?<![\w./:-])/[\w.-]+/|\b[A-Z]:\\|shared/"

each_notebook = pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def pictures(notebook):
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    return sum("image/png" in output.get("data", {}) for output in outputs)


def test_there_are_six_notebooks():
    assert [file.name[0] for file in NOTEBOOKS] == list("123456")


@each_notebook
def test_the_stored_outputs_are_of_one_clean_run(file):
    notebook = nbformat.read(file, as_version=4)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert pictures(notebook) and file.stat().st_size < 300_000
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr"
        text = output.get("text") or output.data["text/plain"]
        assert not re.search(rf"{MACHINE_PATH}|INFO|WARNING|\x1b", text)


@pytest.mark.parametrize(
    "file",
    [
        pytest.param(
            file, marks=pytest.mark.exhaustive if number else pytest.mark.slow, id=file.stem
        )
        for number, file in enumerate(NOTEBOOKS)
    ],
)
def test_it_runs_from_top_to_bottom(file, tmp_path, monkeypatch):
    monkeypatch.setenv("DENSENET_QUICK", "1")
    stored, fresh = (nbformat.read(file, as_version=4) for _ in range(2))
    NotebookClient(fresh).execute(cwd=tmp_path)
    assert pictures(fresh) == pictures(stored)
