import re

import numpy as np
from libsvm_problems import problem

from benchmarks import interop


def test_the_reading_benchmark_gives_a_row_for_each_file(tmp_path, monkeypatch, capsys):
    X, y = problem(3)
    np.savez(tmp_path / "cadata.npz", X=X, y=y)
    monkeypatch.setattr(interop, "FILES", {"cadata": interop.FILES["cadata"]})
    interop.main([str(tmp_path), "--measure", "read", "--repeats", "1"])
    assert re.search(r"\| cadata \| 0\.0 \| \S+ s \| \S+ s \| [\d.]+× \|", capsys.readouterr().out)
