"""Install widemargin as a user would, in a new environment outside the clone, and use it.

python .ci/install.py wheel    from a wheel, built from the working files
python .ci/install.py git      from the clone's git URL, and so from its last commit
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PIP_OPTIONS = "--quiet", "--disable-pip-version-check"

WRITE_DATA = """
import pathlib, polars
from sklearn.datasets import load_iris

iris = load_iris()
table = polars.DataFrame(iris.data, iris.feature_names)
table = table.with_columns(species=iris.target_names[iris.target])
table.write_csv("iris.csv")
pathlib.Path("parts").mkdir()
table.write_parquet("parts/0.parquet")
"""
FIT = "import numpy as np, widemargin; X, y = np.eye(4), np.arange(4) % 2; "
# For each extra, uses of it through the command and through Python.
USES = {
    "gpu": [
        ["widemargin", "fit", "iris.csv", "--device", "cuda", "-o", "card.wm"],
        ["python", "-c", FIT + "widemargin.SVC(device='cuda').fit(X, y)"],
    ],
    "onnx": [["widemargin", "export", "iris.wm", "--to", "onnx", "-o", "iris.onnx"]],
    "dask": [
        ["widemargin", "fit", "parts", "--scheduler", "local", "--jobs", "1", "-o", "parts.wm"],
        [
            "python",
            "-c",
            FIT + "import dask.array as da; widemargin.SVC().fit(X, y).predict(da.eye(4))",
        ],
    ],
}


def expect(condition: object, problem: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {problem}")


class User:
    """Someone with a new virtual environment, an empty working folder and an empty cache."""

    def __init__(self, top: Path) -> None:
        self.venv, self.folder = top / "venv", top / "work"
        self.folder.mkdir()
        subprocess.check_call([sys.executable, "-m", "venv", self.venv])
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
        self.variables["NUMBA_CACHE_DIR"] = str(top / "compiled")

    def run(self, program: str, *arguments: object, fails: bool = False, **variables: str) -> str:
        """What the program prints, on both streams."""
        words = [str(word) for word in arguments]
        print("$", program, shlex.join(words).partition("\n")[0], flush=True)
        done = subprocess.run(
            [self.venv / ("Scripts" if os.name == "nt" else "bin") / program, *words],
            cwd=self.folder,
            env=self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        expect(bool(done.returncode) == fails, f"status {done.returncode}\n{done.stdout}")
        return done.stdout

    def install(self, *requirements: object) -> None:
        self.run("pip", "install", *PIP_OPTIONS, "--no-compile", *requirements)

    def read(self, name: str) -> str:
        return (self.folder / name).read_text("utf-8")


def use_the_command(user: User, **variables: str) -> None:
    printed = user.run(
        "widemargin", "explain", "-(-1,1), +(2,0)", "--html", "two.html", **variables
    )
    expect("3/5" in printed and "<math" in user.read("two.html"), f"no exact answer in\n{printed}")
    user.run("widemargin", "fit", "iris.csv", "--report", "iris.html", **variables)
    expect("versicolor" in user.read("iris.html"), "the report lacks a class")
    printed = user.run("python", "-m", "widemargin", "predict", "iris.wm", "iris.csv", **variables)
    expect(printed.count("setosa") == 50, f"wrong predictions:\n{printed}")


def run_the_readme(user: User) -> None:
    readme = (ROOT / "README.md").read_text("utf-8")
    samples = re.findall(r"^```python\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)
    expect(samples, "the README has no Python")
    (user.folder / "readme.py").write_text("\n".join(samples), "utf-8")
    user.run("python", "-W", "error::UserWarning", "readme.py")


def follow_the_advice(user: User, extra: str) -> None:
    """Each use is refused with a command. After that command, it works."""
    if extra == "dask":
        # Dask's arrays, without its scheduler.
        user.install("dask[array]")
    for use in USES[extra]:
        printed = user.run(*use, fails=True)
        advice = re.search(
            rf"needs the {extra} extra. Install it with `pip install (.*?)`", printed
        )
        expect(advice and (use[0] == "python" or "Traceback" not in printed), printed)
    # That one is gigabytes, and needs a card.
    if extra != "gpu":
        user.install(*shlex.split(advice[1]))
        for use in USES[extra]:
            user.run(*use)


def use_with_nowhere_to_write(user: User) -> None:
    """As with a read-only install and home. A file in a folder's place stops even root."""
    (package,) = user.venv.glob("**/site-packages/widemargin")
    for folder in {source.parent for source in package.rglob("*.py")}:
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()
    for name in ("two.html", "iris.html", "iris.wm"):
        (user.folder / name).unlink()
    homes = "HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR"
    use_the_command(user, **dict.fromkeys(homes, os.devnull))


def main(source: str) -> None:
    with tempfile.TemporaryDirectory() as top:
        user = User(Path(top))
        if source == "wheel":
            user.run("pip", "wheel", *PIP_OPTIONS, "--no-deps", ROOT)
            user.install(*user.folder.glob("*.whl"))
        else:
            user.install(f"git+{ROOT.as_uri()}")
        user.run("python", "-c", WRITE_DATA)
        use_the_command(user)
        run_the_readme(user)
        for extra in USES:
            follow_the_advice(user, extra)
        use_with_nowhere_to_write(user)
    print("It all works.")


if __name__ == "__main__":
    if sys.argv[1:] not in (["wheel"], ["git"]):
        sys.exit(__doc__)
    main(sys.argv[1])
