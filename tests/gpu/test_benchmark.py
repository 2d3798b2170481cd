"""The GPU's benchmark, on a case of a few rows."""

import json

import numpy as np
import pytest
from problems import rows

from benchmarks import gpu as benchmark
from widemargin import SVC


def test_a_missed_target_is_reported(gpu, monkeypatch, tmp_path, capsys):
    def load(_):
        return rows(4, 2), np.arange(4) % 2

    cases = [benchmark.Case("easy", load, SVC(), 1e3), benchmark.Case("hard", load, SVC(), 0)]
    monkeypatch.setattr(benchmark, "GPU_CASES", cases)
    with pytest.raises(SystemExit, match=r"targets: hard$"):
        benchmark.main([str(tmp_path), "--skip-tests", "--repeats", "1", "--out", str(tmp_path)])
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["card"] in capsys.readouterr().out
    assert results["cases"]["easy"]["violation"] <= 1e-3
