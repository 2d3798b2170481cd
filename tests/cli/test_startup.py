import subprocess
import sys

import numpy as np

from widemargin import SVC, save


def test_a_deferred_module_loads_only_when_it_is_used():
    code = """
import sys
from widemargin.cli.startup import hasten
hasten(["fit"])
import numpy, scipy.sparse
assert not {"numpy.f2py.f2py2e", "numpy.testing._private"} & set(sys.modules)
numpy.testing.assert_equal(1, 1)
from numpy.f2py import get_include
assert numpy.f2py.get_include is get_include
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_many_small_predictions_add_up_to_loading_the_compiled_product(tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 2))
    save(SVC().fit(X, np.arange(300) % 2), tmp_path / "m")
    code = """
import sys
from widemargin.files.model_file import read_model
from widemargin.model import predict
model = read_model("m").model
predict._LOAD_FROM_VALUES = 2.5 * len(model.support) ** 2
for _ in range(3):
    assert "numba" not in sys.modules
    predict.predict(model, model.vectors)
assert "numba" in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
