"""Imports point down the layers that docs/architecture.md lists."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "engram"


def layers():
    """Each part's row in the page's table. Parts in one row may not import each other."""
    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text("utf-8").partition("## A ")[0])
    return {part: depth for depth, row in enumerate(rows) for part in re.findall(r"`(\w+)", row)}


def imported_by(path):
    """Also inside functions, and by name through `LazyModule`."""
    source = path.read_text("utf-8")
    names = re.findall(r'LazyModule\("([\w.]+)"', source)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{each.name}" for each in node.names]
        elif isinstance(node, ast.Import):
            names += [each.name for each in node.names]
    return {name.split(".")[1] for name in names if name.startswith("engram.")}


def test_imports_point_down():
    depth = layers()
    parts = {path: path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")}
    assert set(parts.values()) - {"__init__", "__main__"} == set(depth)
    upward = [
        f"{path.relative_to(PACKAGE)} imports {other}"
        for path, part in parts.items()
        for other in imported_by(path) & depth.keys() - {part}
        if depth[other] <= depth.get(part, -1)
    ]
    assert upward == []
