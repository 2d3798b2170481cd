import json
import os
import subprocess
import sys

import pytest
from command_line import exit_code
from exact.worked_examples import EXAMPLES

TWO_POINTS = "-(-1,1), +(2,0)"
FLAGS = {"feature_map": "--map", "fit_intercept": "--no-intercept"}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def explain(*arguments):
        if code := exit_code(["explain", *arguments]):
            raise SystemExit(code)
        return capsys.readouterr()

    return explain


@pytest.fixture
def on_file(run, tmp_path):
    def explain(content, *arguments):
        (tmp_path / "points (1).csv").write_text(content, encoding="utf-8")
        return run("points (1).csv", *arguments)

    return explain


@pytest.mark.parametrize("name", EXAMPLES)
def test_worked_examples_typed_and_from_a_file(name, run, on_file):
    example, flags = EXAMPLES[name], ["--json"]
    for key, value in example.options.items():
        flags += [FLAGS.get(key, f"--{key}"), str(value)][: 1 + (value is not False)]
    rows = [
        (*x, y) if isinstance(x, tuple) else (x, y)
        for x, y in zip(example.X, example.y, strict=True)
    ]
    table = "\n".join(",".join(map(str, row)) for row in rows)
    for output in (run(example.typed, *flags), on_file(table, *flags)):
        record = json.loads(output.out)
        assert {key: record[key] for key in example.answer} == example.answer


def test_a_line_is_judged_even_if_it_starts_with_a_minus(run):
    assert "3/2 against √10/2" in run(TWO_POINTS, "--line", "x = 0.5").out
    assert "Your line is optimal" in run("--line", "-3x+y+1=0", TWO_POINTS).out


def test_json_holds_the_boundary_the_audit_and_new_points(run):
    arguments = ["--json", "--line", "x=0.5", "--at", "(1,2)", "--at", "-1,0"]
    record = json.loads(run(TWO_POINTS, *arguments).out)
    assert (record["separable"], record["boundary"]) == (True, "3x - y - 1 = 0")
    assert (record["audit"]["margin_squared"], record["audit"]["optimal"]) == ("9/4", False)
    assert [(q["value"], q["y"]) for q in record["queries"]] == [("0", 1), ("-4/5", -1)]


def test_points_in_square_brackets_are_no_files_name(run):
    assert run("-[-1,1], +[2,0]", "--at", "[1,2]") == run("-(-1,1), +(2,0)", "--at", "(1,2)")


def test_inseparable_points_are_an_answer_and_not_an_error(run):
    assert "not separable" in run("0, 2 | 1").out


def test_a_files_names_fractions_and_last_column(on_file):
    output = on_file("who;height;class\n<b>;1/3;no\n[red];1,5;yes\n")
    assert "rows <b> and [red]" in output.out
    assert "x = 11/12" in output.out
    assert "last column, 'class'" in output.err


def test_libsvm_text(on_file):
    record = json.loads(on_file("-1 1:-1 4:1\n+1 1:2\n", "--json").out)
    assert record["boundary"] == "3x1 - x4 - 1 = 0"


def test_choosing_columns_and_the_positive_class(on_file):
    table = "id,kind,a,b,town\n7,cat,0,9,p\n8,dog,2,1,p\n"
    output = on_file(table, "--target", "kind", "--columns", "a", "--positive", "cat", "--json")
    record = json.loads(output.out)
    assert (record["w"], record["names"], record["columns"]) == (["-1"], ["7", "8"], ["a"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("x,y,c\n1,2,a\n3,4o,b\n5,6,a\n", "line 3, column 'y' is '4o'"),
        ("x,y,c\n1,2,a\n,4,b\n", "line 3, column 'x' is empty"),
        ("x,y,c\n1,2,a\n3,4,\n", "line 3, column 'c': the class is missing"),
        ("x,town,c\n1,p,a\n3,p,b\n", "column 'town': 'p' is not a number"),
        ("x,c\n1,a\n2,b\n3,c\n", "3 classes"),
    ],
)
def test_a_bad_file_is_named_by_its_place(on_file, table, message):
    with pytest.raises(SystemExit, match=message):
        on_file(table)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing (1).csv"], "cannot read"),
        ([TWO_POINTS, "--C", "-1"], "C is -1"),
        ([TWO_POINTS, "--json", "--latex"], "choose one"),
        ([TWO_POINTS, "--kernel", "linear", "--degree", "3"], "is for --kernel poly"),
        ([TWO_POINTS, "--at", "(1,2,3)"], "3 coordinates"),
        ([TWO_POINTS, "--plot", "nowhere/a.png"], "no folder"),
        ([TWO_POINTS, "--html", "points.csv"], "would hold a web page"),
        ([TWO_POINTS, "--view", "working"], "add --plot"),
    ],
)
def test_bad_arguments(run, arguments, message):
    with pytest.raises(SystemExit, match=message):
        run(*arguments)


def test_it_never_overwrites_its_input(on_file, tmp_path):
    with pytest.raises(SystemExit, match="also an input"):
        on_file("0,a\n1,b\n", "--html", "points (1).csv")
    assert (tmp_path / "points (1).csv").read_text() == "0,a\n1,b\n"


def test_each_format(run, tmp_path):
    assert run(TWO_POINTS, "--markdown").out.startswith("## The answer")
    latex = run(TWO_POINTS, "--latex", "--plot", "a.svg", "--html", "a.html").out
    assert latex.startswith(r"\documentclass")
    assert "<svg" in (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert "school geometry" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_a_small_answer_loads_nothing_heavy_and_prints_on_any_code_page(tmp_path):
    (tmp_path / "ten.csv").write_text("".join(f"{k},{k * k % 7},{k % 2}\n" for k in range(10)))
    command = [sys.executable, "-X", "importtime", "-c", "from widemargin.cli import main; main()"]
    done = subprocess.run(
        [*command, "explain", "ten.csv", "--steps"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "flint" in loaded
    assert not loaded & {"numpy", "scipy", "numba", "matplotlib", "sklearn"}
    assert "yᵢ" in done.stdout.decode()
