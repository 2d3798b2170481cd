"""Set widemargin up in the folder .venv, with nothing but Python, then try it or test it.

python run.py demo           train on real data, and explain a small problem
python run.py test [ARGS]    run the tests; ARGS go to pytest
python run.py oldest [ARGS]  the same in build/oldest, with each dependency at its lower bound
python run.py newest [ARGS]  the same in build/newest, with the newest of everything
python run.py docs           build the manual as a site, in build/site
"""

import hashlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
INSTALL = ("-m", "pip", "install", "--quiet", "--disable-pip-version-check")
OLDEST_PYTHON = (3, 11)

# The Wisconsin breast cancer data (Wolberg, Street and Mangasarian) comes with scikit-learn.
WRITE_DEMO_DATA = """
import csv
from sklearn.datasets import load_breast_cancer

tumours = load_breast_cancer()
with open("tumours.csv", "w", newline="") as stream:
    writer = csv.writer(stream)
    writer.writerow([*tumours.feature_names, "diagnosis"])
    for row, label in zip(tumours.data.tolist(), tumours.target_names[tumours.target]):
        writer.writerow([*row, label])
"""


def run(*command: object, folder: Path = ROOT) -> None:
    status = subprocess.call([str(part) for part in command], cwd=folder)
    if status:
        sys.exit(status)


def set_up() -> None:
    """Install the pinned packages and this project, unless that is already done."""
    pins, stamp = ROOT / "requirements.txt", VENV / "widemargin-set-up"
    inputs = pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)
    digest = hashlib.sha256(inputs).hexdigest()
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == digest:
        return
    print("Installing into .venv. This is done once, and takes a minute or two.", flush=True)
    if not PYTHON.exists():
        run(sys.executable, "-m", "venv", VENV)
    if not any(PROGRAMS.glob("pip*")):
        run(PYTHON, "-m", "ensurepip")
    run(PYTHON, *INSTALL, "--requirement", pins)
    run(PYTHON, *INSTALL, "--no-deps", "--editable", ROOT)
    stamp.write_text(digest)


def lower_bounds() -> str:
    """Constraints for pip, which hold each declared dependency to its lower bound."""
    import tomllib  # Here, so that an older Python gets as far as the message in `main`.

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    return "\n".join(re.sub(r"(\[.*])?>=", "==", each) for group in lists for each in group)


def test_unpinned(age: str, arguments: "list[str]") -> None:
    """Test in a new environment of this Python, with the "oldest" or the "newest" packages."""
    venv = ROOT / "build" / age
    python = venv / PYTHON.relative_to(VENV)
    print(f"Installing into build/{age}.", flush=True)
    run(sys.executable, "-m", "venv", "--clear", venv)
    run(python, *INSTALL, "pip>=25.1")
    wanted = ["--editable", ".[dask,onnx]", "--group", "dev", "--group", "heavy"]
    if age == "oldest":
        (venv / "bounds.txt").write_text(lower_bounds())
        wanted += ["--group", "oldest", "--constraint", str(venv / "bounds.txt")]
    run(python, *INSTALL, *wanted)
    run(python, "-m", "pytest", *arguments)
    # The simulator never loads the GPU's compiler, which a new NumPy can break.
    if any(venv.glob("**/site-packages/numba_cuda")):
        run(python, "tests/gpu/compile_kernels.py")


def demo() -> None:
    folder = ROOT / "build" / "demo"
    folder.mkdir(parents=True, exist_ok=True)
    run(PYTHON, "-c", WRITE_DEMO_DATA, folder=folder)
    for arguments in (
        ["explain", "-(-1,1), +(2,0)"],
        ["fit", "tumours.csv", "--target", "diagnosis"],
    ):
        print(f"\n$ widemargin {shlex.join(arguments)}", flush=True)
        run(PROGRAMS / "widemargin", *arguments, folder=folder)
    print(f"\nThe data and the model are in {folder.relative_to(ROOT)}.")


def docs() -> None:
    options = ["--fail-on-warning", "--fresh-env", "--quiet", "--conf-dir", "docs/site"]
    run(PYTHON, "-m", "sphinx", *options, "--doctree-dir", "build/doctrees", ".", "build/site")
    print("Open build/site/index.html.")


def main(arguments: "list[str]") -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"widemargin needs Python 3.11 or later, but this is {sys.version.split()[0]}.")
    if arguments[:1] in (["oldest"], ["newest"]):
        test_unpinned(arguments[0], arguments[1:])
        return
    if arguments not in (["demo"], ["docs"]) and arguments[:1] != ["test"]:
        sys.exit(__doc__)
    set_up()
    if arguments == ["demo"]:
        demo()
    elif arguments == ["docs"]:
        docs()
    else:
        run(PYTHON, "-m", "pytest", *arguments[1:])


if __name__ == "__main__":
    main(sys.argv[1:])
