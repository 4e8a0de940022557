"""The type stubs name what there is."""

import ast
import pathlib

import breakeven as be


def declared(statements):
    annotated = {it.target.id for it in statements if isinstance(it, ast.AnnAssign)}
    return annotated | {it.name for it in statements if hasattr(it, "name")}


def statements_of(stub):
    return ast.parse(pathlib.Path(be.__file__).with_name(stub).read_text()).body


def test_the_native_module():
    statements = statements_of("_core.pyi")
    assert declared(statements) - {"_Axes", "_Cells", "_Settings"} == set(be._core.__all__)
    (array,) = (it for it in statements if getattr(it, "name", None) == "Array")
    assert declared(array.body) - {"__getattr__", "__buffer__"} <= set(dir(be.Array))


def test_the_ufuncs():
    ufuncs = {name for name, it in vars(be).items() if isinstance(it, be._ufuncs.ufunc)}
    assert {name for name in declared(statements_of("__init__.pyi")) if name[0] != "_"} == ufuncs
