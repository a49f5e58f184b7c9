"""Run notebooks, and store them with their results alone: no progress, no logs, small pictures.

    python notebooks/refresh.py notebooks/*.ipynb

The prose quotes the results, so read it again afterwards.
"""

import base64
import io
import sys
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from PIL import Image


def refresh(file: str) -> None:
    notebook = nbformat.read(file, as_version=4)
    with TemporaryDirectory() as folder:
        NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(cwd=folder)
    notebook.metadata.pop("widgets", None)  # The progress bars.
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [shrunk(output) for output in cell.outputs if is_result(output)]
    nbformat.write(notebook, file)


def is_result(output: nbformat.NotebookNode) -> bool:
    return output.output_type == "execute_result" or output.get("name") == "stdout"


def shrunk(output: nbformat.NotebookNode) -> nbformat.NotebookNode:
    if encoded := output.get("data", {}).get("image/png"):
        picture, smaller = Image.open(io.BytesIO(base64.b64decode(encoded))), io.BytesIO()
        palette = picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        palette.save(smaller, "png", optimize=True)
        output.data["image/png"] = base64.b64encode(smaller.getvalue()).decode()
    return output


if __name__ == "__main__":
    for file in sys.argv[1:]:
        refresh(file)
