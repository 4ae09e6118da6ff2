"""The package's shape: what may import and touch what, and what every public name offers."""

import ast
import dataclasses
import graphlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import corrtom as ct
from corrtom.results import Result

LAYERS = [
    "_core",
    "_tables",
    "_files",
    "_intervals",
    "_votes",
    "_labelling",
    "_readers",
    "_teams",
    "_dependence",
    "_panels",
    "_theory",
    "_certify",
    "datasets",
    "sims",
    "llm",
    "_display",
    "_cli",
]
HEAVY = {"cvxpy", "statsmodels", "numba", "matplotlib", "jax", "anthropic", "openai", "highspy"}
ROOT = Path(ct.__file__).parent
SOURCES = {
    ".".join(("corrtom", *file.relative_to(ROOT).with_suffix("").parts)).removesuffix(
        ".__init__"
    ): (ast.parse(file.read_text("utf-8")))
    for file in ROOT.rglob("*.py")
}
FUNCTIONS = [
    getattr(module, name)
    for module in (ct, ct.datasets, ct.sims, ct.llm)
    for name in module.__all__
    if inspect.isfunction(getattr(module, name))
]


def imports_of(tree):
    """Our modules that this one imports, inside functions and for type checking too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in SOURCES)
        elif isinstance(node, ast.ImportFrom) and node.module in SOURCES:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in SOURCES else node.module for name in names)


def layer_of(module):
    return module.partition(".")[2].partition(".")[0]


def test_no_public_name_loads_anything_heavy():
    code = "import sys; from corrtom import *; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not HEAVY & set(run.stdout.split())


def test_help_does_not_wait_for_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "corrtom", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "report" in run.stdout and "argparse" in run.stderr and "numpy" not in run.stderr


def test_a_folder_imports_only_from_those_before_it():
    for module, tree in SOURCES.items():
        if (layer := layer_of(module)) in LAYERS:
            allowed = LAYERS[: LAYERS.index(layer) + 1]
            assert [name for name in imports_of(tree) if layer_of(name) not in allowed] == [], (
                module
            )
    assert {layer_of(module) for module in SOURCES} == {*LAYERS, "", "results", "__main__"}


def test_imports_have_no_cycle():
    graph = {module: set(imports_of(tree)) for module, tree in SOURCES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)


def own_members(tree):
    """The names that a module's classes declare."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr
    bodies = (node.body for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    for node in (node for body in bodies for node in body):
        yield getattr(node, "name", None) or getattr(getattr(node, "target", None), "id", None)


def test_nothing_outside_tables_touches_a_tables_private_members():
    names = {*vars(ct.ErrorTable), *ct.ErrorTable.__annotations__}
    private = {name for name in names if name[0] == "_" and name[1] != "_"}
    of_replays = set(ct.Replays.__annotations__)
    touched = []
    for module, tree in SOURCES.items():
        own = set(own_members(tree))
        for node in ast.walk(tree) if layer_of(module) != "_tables" else ():
            if isinstance(node, ast.Attribute) and node.attr in private:
                owner = ast.unparse(node.value)
                is_own = owner in ("self", "cls") and node.attr in own
                if not is_own and not (owner.endswith("replays") and node.attr in of_replays):
                    touched.append(f"{module}: {ast.unparse(node)}")
    assert "_wrong" in private and touched == []


def test_display_and_commands_touch_no_private_member_of_a_result():
    touched = [
        f"{module}: {ast.unparse(node)}"
        for module, tree in SOURCES.items()
        if layer_of(module) in ("_display", "_cli")
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[1] != "_"
        if node.attr not in {"_replace", "_asdict", *own_members(tree)}
    ]
    assert touched == []


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_public_function_says_what_it_takes_and_returns_and_its_class_is_exported(function):
    assert "\nReturns\n-------\n" in inspect.getdoc(function)
    assert (
        "\nParameters\n" in inspect.getdoc(function) or not inspect.signature(function).parameters
    )
    kind = function.__annotations__["return"]
    if inspect.isclass(kind) and issubclass(kind, Result):
        assert getattr(ct.results, kind.__name__) is kind


@pytest.mark.parametrize("name", sorted(set(ct.results.__all__) - {"Result"}))
def test_glance_declares_public_columns_that_exist(name):
    kind = getattr(ct.results, name)
    offered = {*dir(kind), *(field.name for field in dataclasses.fields(kind))}
    assert set(kind._glance.split()) <= {name for name in offered if name[0] != "_"}
