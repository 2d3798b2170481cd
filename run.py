"""Set widemargin up in the folder .venv, with nothing but Python, then try it or test it.

python run.py demo           train on real data, and explain a small problem
python run.py test [ARGS]    run the tests; ARGS go to pytest
"""

import hashlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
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
    install = (PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    run(*install, "--requirement", pins)
    run(*install, "--no-deps", "--editable", ROOT)
    stamp.write_text(digest)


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


def main(arguments: "list[str]") -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"widemargin needs Python 3.11 or later, but this is {sys.version.split()[0]}.")
    if arguments != ["demo"] and arguments[:1] != ["test"]:
        sys.exit(__doc__)
    set_up()
    if arguments == ["demo"]:
        demo()
    else:
        run(PYTHON, "-m", "pytest", *arguments[1:])


if __name__ == "__main__":
    main(sys.argv[1:])
