"""The package order and the absence of import cycles, read from the source's import statements."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import xi_widgets

PACKAGE_DIRECTORY = Path(xi_widgets.__file__).parent
# Each layer may import itself and those before it.
LAYERS = [
    "utils",
    "core",
    "inputs",
    "dask_backend",
    "charts",
    "results",
    "explanation",
    "widgets",
    "magic",
]


def get_module_name(path):
    parts = path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


SOURCES = {
    get_module_name(path): path.read_text(encoding="utf-8")
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
}


def get_layer(module):
    """Return the layer of a module of the package; empty for the top-level package."""
    return module.partition(".")[2].partition(".")[0]


def parse_imports(source):
    """Yield (module, is_lazy) for each import, in functions and under TYPE_CHECKING too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, node.is_lazy) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"relative import of {node.module}"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in SOURCES else node.module, node.is_lazy


def build_import_graph(sources):
    """Map each module to those it imports, except the lazy import of widgets by Explanation."""
    return {
        module: {
            imported
            for imported, is_lazy in parse_imports(source)
            if imported in sources
            and (get_layer(module), get_layer(imported), is_lazy)
            != ("explanation", "widgets", True)
        }
        for module, source in sources.items()
    }


def find_cycle(graph):
    """Return the modules of one import cycle, each importing the next, or an empty list."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


IMPORT_GRAPH = build_import_graph(SOURCES)


def test_every_module_is_in_a_layer():
    assert {get_layer(module) for module in SOURCES.keys() - {"xi_widgets"}} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_no_later_layer(layer):
    allowed_layers = LAYERS[: LAYERS.index(layer) + 1]
    violations = [
        (module, imported)
        for module, imports in IMPORT_GRAPH.items()
        for imported in sorted(imports)
        if get_layer(module) == layer and get_layer(imported) not in allowed_layers
    ]
    assert violations == []


def test_modules_form_no_import_cycle():
    assert find_cycle(IMPORT_GRAPH) == []


@pytest.mark.parametrize(
    "source",
    [
        "import first",
        "lazy from first import name",
        "if TYPE_CHECKING:\n    from first import name",
        "def function():\n    import first",
    ],
)
def test_cycle_is_found_through_every_form_of_import(source):
    graph = build_import_graph({"first": "import second", "second": source})
    assert set(find_cycle(graph)) == {"first", "second"}


@pytest.mark.parametrize("layer", ["utils", "core"])
def test_array_layers_import_no_table_library(layer):
    libraries = {
        imported.partition(".")[0]
        for module, source in SOURCES.items()
        if get_layer(module) == layer
        for imported, _ in parse_imports(source)
    }
    assert libraries - sys.stdlib_module_names <= {"numpy", "scipy", "tqdm", "xi_widgets"}


def test_importing_and_scoring_load_no_heavy_library():
    script = """
import sys
from xi_widgets import *
explain([[1.5], [2.5], [3.5]], [0, 1, 1]).scores()
print({"altair", "anywidget", "dask", "IPython", "shap", "sklearn"} & set(sys.modules))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "set()"
