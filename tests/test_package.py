"""What is built and declared. .ci/install.py goes further, and installs it."""

import ast
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from hatchling import build
from packaging.metadata import Metadata
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import widemargin
from widemargin.core.errors import DeviceError
from widemargin.core.extras import EXTRAS, require_extra

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "widemargin"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
OPTIONAL = PROJECT["optional-dependencies"]
# The modules that come with an extra, which need not be installed here.
FROM_EXTRAS = {
    "dask": {"dask", "distributed", "pandas"},
    "gpu": {"cuda", "cupy", "cupyx"},
    "onnx": {"onnx"},
}


def name_of(requirement):
    return canonicalize_name(Requirement(requirement).name)


def third_party_imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                [node.module] if isinstance(node, ast.ImportFrom) else [n.name for n in node.names]
            )
            yield from {name.split(".")[0] for name in names} - {
                *sys.stdlib_module_names,
                "widemargin",
            }


def test_the_dependencies_are_what_the_source_imports():
    imported = {name for path in SOURCE.rglob("*.py") for name in third_party_imports(path)}
    optional = set().union(*FROM_EXTRAS.values())
    assert optional <= imported
    providers = packages_distributions()
    needed = {canonicalize_name(providers[name][0]) for name in imported - optional}
    assert needed == set(map(name_of, PROJECT["dependencies"]))


def test_the_pins_meet_the_declared_versions():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    for wanted in map(
        Requirement, [*PROJECT["dependencies"], *OPTIONAL["dask"], *OPTIONAL["onnx"]]
    ):
        versions = [
            each.version for pin in pins if pin.name == wanted.name for each in pin.specifier
        ]
        assert versions, wanted
        assert all(version in wanted.specifier for version in versions), wanted


def test_a_missing_extra_names_what_is_declared(monkeypatch):
    assert EXTRAS.keys() == OPTIONAL.keys() == FROM_EXTRAS.keys()
    for extra, (modules, _) in EXTRAS.items():
        monkeypatch.setitem(sys.modules, modules[0], None)
        with pytest.raises(DeviceError) as refusal:
            require_extra(extra, "This", DeviceError, "or not.")
        packages = '" "'.join(OPTIONAL[extra])
        assert str(refusal.value) == (
            f'This needs the {extra} extra. Install it with `pip install "{packages}"`, or not.'
        )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist's unpacked folder, and the wheel that is built from that."""
    folder = tmp_path_factory.mktemp("built")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        name = build.build_sdist(str(folder))
        with tarfile.open(folder / name) as archive:
            archive.extractall(folder, filter="data")
        patch.chdir(folder / name.removesuffix(".tar.gz"))
        with zipfile.ZipFile(folder / build.build_wheel(str(folder))) as wheel:
            return Path.cwd(), {name: wheel.read(name) for name in wheel.namelist()}


def test_the_sdist_holds_the_project_and_nothing_else(built):
    folders = {"benchmarks", "docs", "src", "tests"}
    files = {"CHANGELOG.md", "LICENSE", "README.md", "pyproject.toml", "requirements.txt", "run.py"}
    assert {path.name for path in built[0].iterdir()} - {".gitignore"} == {
        "PKG-INFO",
        ".ci",
        *folders,
        *files,
    }


def test_the_wheel_holds_the_package_and_nothing_else(built):
    wanted = [
        path for kind in ("*.py", "*.html", "*.css", "py.typed") for path in SOURCE.rglob(kind)
    ]
    info = f"widemargin-{widemargin.__version__}.dist-info"
    records = ["METADATA", "RECORD", "WHEEL", "entry_points.txt", "licenses/LICENSE"]
    assert built[1].keys() == {
        *(path.relative_to(SOURCE.parent).as_posix() for path in wanted),
        *(f"{info}/{name}" for name in records),
    }
    assert "widemargin/py.typed" in built[1]
    metadata = Metadata.from_email(built[1][f"{info}/METADATA"], validate=True)
    assert metadata.license_expression == "BSD-3-Clause"


def test_python_m_runs_the_command():
    printed = subprocess.check_output([sys.executable, "-m", "widemargin", "--version"], text=True)
    assert printed.strip() == widemargin.__version__
