"""Runs a sample's shell command, in this process where it can, to spare the time of starting one.

These are not run to their end, and are checked instead:

- `pip install`, which needs the network: its files, extras and packages are the project's.
- `.ci/run`, and what that runs, which is these tests among the rest.
- `python -m benchmarks...`, which takes minutes and needs the data: its own parser reads the line.
"""

import argparse
import importlib.util
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest
from manual.pages import ROOT

from widemargin import cli

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def run(line):
    """Returns what a terminal would show."""
    bare = re.sub(r"""'[^']*'|"[^"$`\\]*"|#.*""", "", line)
    assert not re.search(r"[|&;<$`*?(){}\[\]\\]|>>", bare), f"the shell would expand: {line}"
    words = shlex.split(line, comments=True)
    terminal = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True)
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True)
    target = words[-1] if words[-2:-1] == [">"] else None
    with redirect_stdout(output if target else terminal), redirect_stderr(terminal):
        try:
            status = _start(words[:-2] if target else words)
        except SystemExit as ending:
            status = ending.code
    if target:
        Path(target).write_bytes(output.buffer.getvalue())
    shown = terminal.buffer.getvalue().decode()
    assert not status, f"{line}\n{shown}{status}"
    return shown


def _start(words):
    match ["python" if word == ".venv/bin/python" else word for word in words]:
        case []:
            pass
        case ["cd", folder]:
            os.chdir(folder)
        case ["widemargin", *arguments]:
            cli.main(arguments)
        case ["svm-train" | "svm-predict" | "svm-scale" as program, *_]:
            # Ours stands in for LIBSVM's own program, where that is not installed.
            _outside(words) if shutil.which(program) else cli.main(words)
        case ["pip", "install", *arguments] | ["python", "-m", "pip", "install", *arguments]:
            _check_install(arguments)
        case ["python", "-m", module, *arguments] if module.split(".")[0] == "benchmarks":
            _parse_benchmark(module, arguments)
        case ["python", "run.py", *arguments]:
            _run_py(arguments)
        case [".ci/run"]:
            assert os.access(ROOT / ".ci/run", os.X_OK)
        case ["python", script] if script in (ROOT / ".ci/run").read_text():
            assert (ROOT / script).is_file()
        case ["python", script, *arguments] if (ROOT / script).is_file():
            with patch.object(sys, "argv", [script, *arguments]):
                runpy.run_path(str(ROOT / script), run_name="__main__")
        case _:
            pytest.fail(f"tests/manual/commands.py cannot run this: {shlex.join(words)}")


def _outside(words, folder=None):
    done = subprocess.run(words, cwd=folder, capture_output=True, encoding="utf-8", timeout=300)
    print(done.stdout, end="")
    assert done.returncode == 0, done.stderr


def _check_install(arguments):
    groups = PROJECT["dependency-groups"]
    listed = (item for group in groups.values() for item in group if isinstance(item, str))
    packages = {re.match(r"[\w-]+", item)[0] for item in listed}
    assert arguments
    words = iter(arguments)
    for word in words:
        if word in ("-r", "--requirement"):
            assert (ROOT / next(words)).is_file()
        elif ours := re.fullmatch(r"(?:\.|widemargin)(?:\[(.+)\])?(?: @ git\+\S+)?", word):
            extras = ours[1].split(",") if ours[1] else []
            assert set(extras) <= set(PROJECT["project"]["optional-dependencies"])
        else:
            assert word in ("-e", *packages), f"{word} is in no dependency group"


def _parse_benchmark(module, arguments):
    class Parsed(Exception):
        pass

    def parse_and_stop(*given, parse=argparse.ArgumentParser.parse_args):
        parse(*given)
        raise Parsed

    # `run_module` would warn, if another test has imported the module.
    spec = importlib.util.find_spec(module)
    if spec.submodule_search_locations:
        spec = importlib.util.find_spec(f"{module}.__main__")
    with (
        patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop),
        patch.object(sys, "argv", [module, *arguments]),
        pytest.raises(Parsed),
    ):
        runpy.run_path(spec.origin, run_name="__main__")


def _run_py(arguments):
    """This environment stands for .venv. Only the demo's programs are started."""
    spec = importlib.util.spec_from_file_location("run", ROOT / "run.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    started = []

    def start(*command, folder=None):
        started.append(command)
        if arguments == ["demo"]:
            _outside([str(part) for part in command], folder)

    here = {"PYTHON": Path(sys.executable), "PROGRAMS": Path(sysconfig.get_path("scripts"))}
    with patch.multiple(script, set_up=lambda *_: None, run=start, ROOT=Path.cwd(), **here):
        script.main(arguments)
    assert started
    if arguments != ["demo"]:
        assert f"run.py {arguments[0]}" in (ROOT / ".ci/run").read_text()
        assert all((ROOT / word).exists() for word in arguments if word.startswith("tests"))
