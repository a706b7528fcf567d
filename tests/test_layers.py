"""The package's dependency rules: imports point to lower layers, and the interfaces use the gate's public API."""

import ast

import pytest
from support import ROOT

PACKAGE = ROOT / "ood_gate"
LAYERS = [
    {"exceptions"},
    {"utils", "examples"},
    {"numerics", "results", "io", "engines"},
    {"text", "encoders", "neighbors"},
    {"stats", "adapters"},
    {"metrics", "preprocessing"},
    {"scorers", "segments", "matrix", "selection", "hook"},
    {"detector"},
    {"drift", "evaluation", "selective"},
    {"persistence"},
    {"state"},
    {"routing"},
    {"gate"},
    {"__init__"},
    {"analysis", "integrations", "server"},
    {"report"},
    {"demo"},
    {"cli"},
    {"__main__"},
]
LAYER_INDICES = {component: index for index, components in enumerate(LAYERS) for component in components}


def get_component(path):
    """Return the top-level module or subpackage of `ood_gate` that contains `path`."""
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def find_imported_components(source):
    """Yield the components that `source` imports. A public name, such as `OODGate`, belongs to "__init__"."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, _, rest in ((prefix + alias.name).partition(".") for alias in node.names):
                if package == "ood_gate":
                    component = rest.partition(".")[0]
                    yield component if component in LAYER_INDICES else "__init__"


def find_gate_state_uses(source):
    """Yield each place where `source` uses `ood_gate.state`, `get_state` or a private attribute of a gate."""
    yield from (component for component in find_imported_components(source) if component == "state")
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.alias(name="get_state") | ast.Name(id="get_state") | ast.Attribute(attr="get_state"):
                yield ast.unparse(node)
            case ast.Attribute(value=owner, attr=name) if name.startswith("_") and ast.unparse(owner).endswith("gate"):
                yield ast.unparse(node)


def test_find_imported_components_handles_every_import_form():
    source = "import ood_gate.gate\ndef f():\n from ood_gate import OODGate, io\nfrom ood_gate.text.tfidf import TfIdf"
    assert sorted(find_imported_components(source)) == ["__init__", "gate", "io", "text"]


@pytest.mark.parametrize(
    "source",
    [
        "from ood_gate.gate import get_state as f",
        "ood_gate.gate.get_state(gate)",
        "from ood_gate.state import GateState",
        "self.gate._state",
    ],
)
def test_find_gate_state_uses_handles_every_form(source):
    assert list(find_gate_state_uses(source))


def test_layers_list_exactly_the_components():
    assert {get_component(path) for path in PACKAGE.rglob("*.py")} == set(LAYER_INDICES)


def test_modules_import_only_from_lower_layers():
    violations = {
        (str(path.relative_to(PACKAGE)), imported)
        for path in PACKAGE.rglob("*.py")
        for imported in set(find_imported_components(path.read_text())) - {get_component(path)}
        if LAYER_INDICES[imported] >= LAYER_INDICES[get_component(path)]
    }
    assert violations == set()


@pytest.mark.parametrize("component", ["cli", "report", "demo", "integrations"])
def test_interface_does_not_use_gate_state(component):
    paths = list((PACKAGE / component).rglob("*.py"))
    assert paths
    assert [(path.name, use) for path in paths for use in find_gate_state_uses(path.read_text())] == []
