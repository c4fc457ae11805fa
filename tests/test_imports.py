"""The public names load on first use."""

import subprocess
import sys
from importlib.metadata import version

import pytest

import qpmaxsum as qm


def test_importing_the_package_loads_no_large_library():
    code = "import sys, qpmaxsum, qpmaxsum.io; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"cvxpy", b"jinja2", b"numba", b"numpy", b"sklearn"} & set(loaded.split())


@pytest.mark.parametrize("package", [qm, qm.io])
def test_each_listed_name_loads(package):
    assert dir(package) == package.__all__
    for name in package.__all__:
        assert getattr(package, name).__name__.rpartition(".")[2] == name
    assert not hasattr(package, "no_such_name")


def test_the_version_is_the_installed_one():
    assert qm.__version__ == version("qpmaxsum")
