"""The architecture that import-linter cannot see: the Cython modules' layers, their stubs, and imports by name."""

import ast
import graphlib
import importlib
import inspect
import re
from pathlib import Path

import pytest

import fastsmo

SOURCE = Path(__file__).parents[1] / "src"
PACKAGE = Path(fastsmo.__file__).parent
# Each folder may cimport from itself and from these.
ALLOWED = {
    "vector": set(),
    "runtime": {"vector"},
    "text": {"vector", "runtime"},
    "gram": {"vector", "runtime"},
    "predict": {"vector", "runtime", "gram"},
    "solver": {"vector", "runtime", "gram"},
}
FILES = sorted(SOURCE.glob("*/*.p[yx][xdi]"))  # not capi.pyx, which stands above the Python layers
FOLDERS = {path.stem: path.parent.name for path in FILES}
STUBS = sorted(path.stem for path in (PACKAGE / "_engine").glob("*.pyi"))


def imports_of(path):
    """The names after `fastsmo.` in a file's imports and cimports."""
    return re.findall(r"^\s*(?:from|c?import) fastsmo\.([\w.]+)", path.read_text("utf-8"), re.MULTILINE)


def test_cimports_go_down_the_layers():
    assert set(FOLDERS.values()) == set(ALLOWED)
    for path in FILES:
        folder = path.parent.name
        for name in imports_of(path):
            assert name.startswith("_engine."), f"{path.name} imports {name}"
            assert FOLDERS[name.removeprefix("_engine.")] in {folder, *ALLOWED[folder]}, f"{path.name} imports {name}"


def test_no_compiled_modules_cimport_each_other():
    needs = {stem: set() for stem in FOLDERS}
    for path in FILES:
        needs[path.stem] |= {name.removeprefix("_engine.") for name in imports_of(path)} - {path.stem}
    order = list(graphlib.TopologicalSorter(needs).static_order())  # it raises CycleError
    assert order.index("_simd") < order.index("_smo") < order.index("_batch")


def test_the_compiled_modules_that_python_imports_have_stubs():
    imported = {name for path in PACKAGE.rglob("*.py") for name in imports_of(path) if name.startswith("_engine.")}
    assert {name.removeprefix("_engine.") for name in imported} <= set(STUBS) <= set(FOLDERS)


def functions_in(nodes, owner):
    """Each function of a stub, with what it describes."""
    for node in nodes:
        if isinstance(node, ast.AnnAssign):
            assert hasattr(owner, node.target.id)
        elif isinstance(node, ast.ClassDef):
            yield from functions_in(node.body, getattr(owner, node.name))
        elif isinstance(node, ast.FunctionDef):
            yield node, getattr(owner, node.name)


@pytest.mark.parametrize("name", STUBS)
def test_a_stub_is_true_to_its_module(name):
    module = importlib.import_module(f"fastsmo._engine.{name}")
    stub = ast.parse((PACKAGE / "_engine" / f"{name}.pyi").read_text("utf-8"))
    described = dict(functions_in(stub.body, module))
    for node, function in described.items():
        if hasattr(function, "__code__"):  # constructors and attributes keep no signature
            arguments = [*node.args.args, *node.args.kwonlyargs, node.args.kwarg]
            parameters = [argument.arg for argument in arguments if argument]
            assert parameters == list(inspect.signature(function).parameters), node.name
    for key, value in vars(module).items():
        if hasattr(value, "__code__") and value.__module__ == module.__name__ and not key.startswith("_"):
            assert value in described.values(), key


def test_under_the_estimators_only_a_stored_splitter_is_imported_from_scikit_learn_by_name():
    by_name = re.compile(r"""import_module\(f?["']sklearn""")
    layers = ["_cli", "_functions", "_files", "_training", "_model", "_kernels", "_checks"]
    paths = [path for layer in layers for path in (PACKAGE / layer).rglob("*.py")]
    assert [path.name for path in paths if by_name.search(path.read_text("utf-8"))] == ["storage.py"]


def test_no_layer_reaches_a_higher_one_through_the_public_names():
    names = set()
    for path in PACKAGE.glob("_*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module == "fastsmo":
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "fastsmo":
                names.add(node.attr)
    assert names <= {"__version__", "__file__"} and names
