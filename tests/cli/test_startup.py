import subprocess
import sys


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
