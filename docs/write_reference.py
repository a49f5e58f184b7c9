"""Writes reference.md from the parser and the docstrings. A test fails when it is out of date.

python docs/write_reference.py
"""

import inspect
import re
from pathlib import Path

from typer.main import get_command

import densenet_keras as dk
from densenet_keras.cli import app

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Reference

Every command and public name. `docs/write_reference.py` makes this page from the code.

## Commands

Results go to stdout and progress to stderr. The exit status is 2 for a mistake in the input, and 1
for any other failure. Before a command, `--verbose` shows TensorFlow's own logs. `--version` gives
the version, and `--install-completion` sets up your shell's tab completion, which
`--show-completion` prints.
"""
PYTHON = """## Python

Each name is an attribute of `densenet_keras`, which the manual imports as `dk`.
"""


def describe_command(name, command):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    usage = " ".join([name, *((p.metavar or p.name).upper() for p in arguments)])
    lines = [f"### `{usage}`", "", command.help, ""]
    if command.params:
        lines += ["| | |", "|---|---|"]
    for parameter in command.params:
        is_argument = parameter in arguments
        title = (parameter.metavar or parameter.name).upper() if is_argument else parameter.opts[0]
        notes = " Required." * (parameter.required and not is_argument)
        notes += f" Default: `{parameter.default}`." if parameter.default else ""
        lines.append(f"| `{title}` | {parameter.help}{notes} |")
    return "\n".join(lines).rstrip() + "\n"


def describe_name(name, thing):
    call = ""
    if not inspect.ismodule(thing) and not (
        inspect.isclass(thing) and issubclass(thing, Exception)
    ):
        parameters = inspect.signature(thing).parameters.values()
        call = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    text = inspect.getdoc(thing)
    text = re.sub(r"(?m)(^>>> .*\n?)+", lambda found: fenced(found[0]), text)
    text, _, arguments = text.partition("\nArgs:\n")
    arguments = re.sub(r"(?m)^    (\*?\*?\w+):", r"- `\1`:", re.sub(r"\n {8}", " ", arguments))
    return f"### `{name}`\n\n`{name}{call}`\n\n{text.rstrip()}\n" + f"\n{arguments}\n" * bool(
        arguments
    )


def fenced(example):
    return f"```py\n{example.replace('>>> ', '').rstrip()}\n```\n"


def reference():
    commands = [describe_command(*item) for item in get_command(app).commands.items()]
    names = [describe_name(name, getattr(dk, name)) for name in sorted(dk.__all__, key=str.lower)]
    return "\n".join([INTRODUCTION, *commands, PYTHON, *names])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
