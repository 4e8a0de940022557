"""Dask and xarray get to know our arrays whichever is imported first."""

import subprocess
import sys

import pytest
from comparing import run_python

USE = """
from dask.sizeof import sizeof
x = be.arange(100_000)
assert sizeof(x) == x.nbytes
assert type((da.ones(100_000) + x).compute()) is be.Array
assert distributed.protocol.serialize(x)[0]["serializer"] == "dask"
points = xr.DataArray([1, 2], dims="p")
assert xr.DataArray(x.reshape(10, -1)).isel(dim_0=points, dim_1=points).data.shape == (2,)
"""
THEIRS = "import dask.array as da, distributed, xarray as xr"
OURS = "import breakeven as be"


@pytest.mark.parametrize(
    "imports", [[THEIRS, OURS], [OURS, THEIRS], ["import dask", OURS, THEIRS]], ids=str
)
def test_either_order(imports):
    script = "\n".join([*imports, USE])
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_neither_is_imported_for_the_other():
    script = """
        import sys
        def loaded():
            print(sorted({"dask", "dask.array", "distributed", "xarray"} & set(sys.modules)))
        loaded()
        import dask
        loaded()
    """
    assert run_python(script).splitlines() == ["[]", "['dask']"]


def test_looking_for_dask_leaves_no_trace():
    script = """
        import importlib.resources, importlib.util
        assert importlib.util.find_spec("dask").loader.is_package("dask")
        import dask, dask.sizeof
        assert (importlib.resources.files("dask") / "dask.yaml").is_file()
        print(type(dask.__loader__).__name__, dask.sizeof.sizeof(be.zeros(1000)))
    """
    assert run_python(script) == "SourceFileLoader 8000"


def test_a_dask_that_lacks_something_is_still_imported(tmp_path):
    (tmp_path / "dask.py").write_text("answer = 42")
    script = f"""
        import sys, warnings
        sys.path.insert(0, {str(tmp_path)!r})
        with warnings.catch_warnings(record=True) as caught:
            import dask
        print(dask.answer, *(warning.message for warning in caught))
    """
    assert run_python(script).startswith(
        "42 Breakeven's arrays may not work in this version of dask"
    )
