"""Every sample in the manual and in the docstrings runs, and gives the output that it shows.

A page's samples run in order, with one namespace, in a folder of the files from docs/examples.py.
"""

import doctest
import importlib
import re
import shlex
import shutil
import sys

import pytest
from gpu.conftest import gpu, real, simulated  # noqa: F401
from manual import commands
from manual.pages import PACKAGE, PAGES, Sample, name_of, samples

import widemargin
from widemargin.cli import app

SCHEDULER = "tcp://scheduler:8786"
FLAGS = doctest.ELLIPSIS


def run_python(sample, namespace):
    exec(compile("\n" * sample.line + sample.code, sample.page, "exec"), namespace)


def run_pycon(sample, namespace):
    place = name_of(sample.page), str(sample.page), sample.line
    test = doctest.DocTestParser().get_doctest(sample.code, namespace, *place)
    check(test)
    namespace.update(test.globs)


def check(test):
    report = []
    runner = doctest.DocTestRunner(optionflags=FLAGS, verbose=False)
    result = runner.run(test, out=report.append, clear_globs=False)
    skipped = any(example.options.get(doctest.SKIP) for example in test.examples)
    assert test.examples, "an example is missing"
    assert not skipped, "an example is skipped"
    assert not result.failed, "".join(report)


def run_sh(sample, _):
    for line in sample.code.splitlines():
        commands.run(line)


def run_console(sample, _):
    before, *turns = re.split(r"^\$ ", sample.code, flags=re.MULTILINE)
    assert not before, "a console sample starts with $"
    for turn in turns:
        line, _, shown = turn.partition("\n")
        printed = commands.run(line)
        assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"{line}\n{printed}"


RUNNERS = {"python": run_python, "pycon": run_pycon, "sh": run_sh, "console": run_console}


def run_samples(found, request):
    namespace = {"__name__": "__main__"}
    for sample in found:
        place = f"{name_of(sample.page)}, line {sample.line}"
        assert sample.language in RUNNERS, f"{place}: the language must be one of {list(RUNNERS)}"
        others = sample.code.replace(SCHEDULER, "")
        assert not re.search("(tcp|tls)://", others), f"{place}: the tests' cluster is {SCHEDULER}"
        if SCHEDULER in sample.code:
            address = request.getfixturevalue("scheduler")
            sample = sample._replace(code=sample.code.replace(SCHEDULER, address))
        if re.search(r"device[= ].?cuda", sample.code):
            request.getfixturevalue("gpu")
        if "import onnxruntime" in sample.code:
            pytest.importorskip("onnxruntime", reason="The newest Python may not have it yet.")
        RUNNERS[sample.language](sample, namespace)


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "examples"
    commands.run(f"python docs/examples.py '{folder}'")
    return folder


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "88")
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def scheduler():
    from widemargin.compute.cluster.loopback import loopback_client

    with loopback_client(n_workers=2, processes=False, protocol="tcp", silence_logs=100) as ours:
        yield ours.scheduler.address


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page)], ids=name_of)
def test_page(page, example_files, tmp_path, request):
    shutil.copytree(example_files, tmp_path, dirs_exist_ok=True)
    run_samples(samples(page), request)


def modules_with_examples():
    for path in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in path.read_text(encoding="utf-8"):
            parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_docstrings(name):
    tests = doctest.DocTestFinder().find(importlib.import_module(name), globs={})
    assert any(test.examples for test in tests)
    for test in tests:
        if test.examples:
            check(test)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("", "print(1)\n"),
        ("rust", "fn main() {}\n"),
        ("python", "undefined\n"),
        ("pycon", ">>> 1 + 1\n3\n"),
        ("pycon", ">>> 1 + 1  # doctest: +SKIP\n3\n"),
        ("sh", "widemargin predict absent.wm absent.csv\n"),
        ("sh", "widemargin --version | head\n"),
        ("sh", "make\n"),
        ("sh", "pip install '.[absent]'\n"),
        ("sh", "python run.py absent\n"),
        ("sh", "python -m benchmarks DATA --absent\n"),
        ("console", f"$ widemargin --version\nnot {widemargin.__version__}\n"),
    ],
)
def test_a_wrong_sample_fails(language, code, request):
    with pytest.raises((AssertionError, NameError, pytest.fail.Exception)):
        run_samples([Sample(language, code, PAGES[0], 1)], request)


@pytest.mark.parametrize("command", [name for name in app if not name.startswith("-")])
def test_the_examples_in_help_are_accepted(command):
    """They name files of the reader's own, so they are parsed and not run."""
    function = app[command].default_command
    lines = re.findall(rf"^(?: *|.*[:|] )widemargin ({command} [^>\n]*)", function.__doc__, re.M)
    assert bool(lines) == ("Example" in function.__doc__)
    for line in lines:
        assert app.parse_args(shlex.split(line), exit_on_error=False)[0] is function
