"""Imports point down the layers that docs/architecture.md lists, and form no cycle."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "engram"


@pytest.fixture(scope="module")
def imports():
    """The modules that each one imports, also inside functions. The package's root only gathers the public names."""
    paths = {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
        if path not in (PACKAGE / "__init__.py", PACKAGE / "__main__.py")
    }
    return {module: set(imported_by(path, paths)) & paths.keys() - {module} for module, path in paths.items()}


def imported_by(path, modules):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (each.name.removeprefix("engram.") for each in node.names if each.name.startswith("engram."))
        elif isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "engram":
            for name in (f"{node.module}.{each.name}".removeprefix("engram.") for each in node.names):
                yield name if name in modules else name.rpartition(".")[0]


def in_order(graph):
    """Raises `CycleError`, which names the cycle."""
    return list(TopologicalSorter(graph).static_order())


def test_imports_point_down(imports):
    rows = re.findall(
        r"(?m)^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text("utf-8").partition("| Decision")[0]
    )
    depth = {part: number for number, row in enumerate(rows) for part in re.findall(r"`(\w+)", row)}
    part = {module: module.partition(".")[0] for module in imports}
    assert set(part.values()) == set(depth)
    upward = [
        f"{module} imports {other}"
        for module, others in imports.items()
        for other in others
        if part[other] != part[module] and depth[part[other]] <= depth[part[module]]
    ]
    assert upward == []


def test_modules_form_no_cycle(imports):
    assert len(in_order(imports)) == len(imports)


def test_features_form_no_cycle(imports):
    feature = {module: module.split(".")[1] for module in imports if module.startswith("features.")}
    uses = {name: set() for name in feature.values()}
    for module, name in feature.items():
        uses[name] |= {feature[other] for other in imports[module] if other in feature} - {name}
    assert len(in_order(uses)) == len(uses)
