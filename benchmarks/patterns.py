"""Collects the package's regular expressions, and derives from each the texts that could make it backtrack."""

import ast
import importlib
import pkgutil
import re
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from re import _compiler, _parser
from types import ModuleType
from typing import Any, NamedTuple
from unittest.mock import patch

import engram
from benchmarks.exponents import Family

_ANCHORED = ("match", "fullmatch")
_FUNCTIONS = (*_ANCHORED, "compile", "search", "sub", "subn", "split", "findall", "finditer")
_ALPHABET = "a1A \n_-./\t:,=*`'\"\\<>()[]{}#@$|+~!?;&%é語"
_MANY = 16


class Use(NamedTuple):
    module: str
    pattern: re.Pattern[str]
    method: str
    """`match`, `fullmatch`, or `finditer` for every use that scans."""

    def run(self, text: str) -> None:
        found = getattr(self.pattern, self.method)(text)
        if self.method not in _ANCHORED:
            deque(found, 0)


def collect(workload: Callable[[str], object]) -> list[Use]:
    """Those in the source, and those that are put together while `workload` reads the package's own strings."""
    names = [each.name for each in pkgutil.walk_packages(engram.__path__, "engram.")]
    modules = [importlib.import_module(name) for name in names]
    trees = {module: ast.parse(Path(module.__file__).read_text("utf-8")) for module in modules}
    uses = [use for module, tree in trees.items() for use in (*_constants(module, tree), *_calls(module, tree))]
    known = {use.pattern for use in uses}
    strings = [each for module in modules if ".text." in module.__name__ for each in _within(vars(module), str)]
    uses += [use for use in _recorded(workload, " ".join(strings)) if use.pattern not in known]
    return [use for use in dict.fromkeys(uses) if isinstance(use.pattern.pattern, str)]


def _use(module: str, pattern: re.Pattern[str], method: str) -> Use:
    return Use(module.removeprefix("engram."), pattern, method if method in _ANCHORED else "finditer")


def _within(value: object, wanted: type) -> Iterator[Any]:
    if isinstance(value, wanted):
        yield value
    elif isinstance(value, dict):
        yield from _within([each for name, each in value.items() if not str(name).startswith("__")], wanted)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _within(each, wanted)


def _constants(module: ModuleType, tree: ast.Module) -> Iterator[Use]:
    methods = defaultdict(set)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            for owner in (node.value.body, node.value.orelse) if isinstance(node.value, ast.IfExp) else (node.value,):
                methods[ast.unparse(owner)].add(node.attr)
    for name, value in vars(module).items():
        for pattern in _within(value, re.Pattern):
            used = methods[name] if value is pattern else set()
            yield from (_use(module.__name__, pattern, method) for method in sorted(used) or ["finditer"])


def _calls(module: ModuleType, tree: ast.Module) -> Iterator[Use]:
    """Such as `re.sub(r"...", ...)` in a function."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    nodes = [node for function in functions for node in ast.walk(function)]
    methods = {node.value: node.attr for node in nodes if isinstance(node, ast.Attribute)}
    for call in nodes:
        if isinstance(call, ast.Call) and (name := ast.unparse(call.func)).startswith("re.") and name[3:] in _FUNCTIONS:
            flags = [each for each in (*call.args[1:], *(each.value for each in call.keywords)) if _is_flag(each)]
            with suppress(NameError):  # made of local variables
                given = [eval(ast.unparse(each), vars(module)) for each in (call.args[0], *flags)]
                method = methods.get(call, "") if name == "re.compile" else name[3:]
                yield _use(module.__name__, re.compile(*given), method)


def _is_flag(node: ast.expr) -> bool:
    return re.match(r"re\.[A-Z]", ast.unparse(node)) is not None


def _recorded(workload: Callable[[str], object], text: str) -> list[Use]:
    seen: dict[tuple[str, str, int, str], None] = {}

    def recording(name: str, function: Callable[..., object]) -> Callable[..., object]:
        def call(pattern: str, *rest: object, **options: object) -> object:
            if (module := sys._getframe(1).f_globals["__name__"]).startswith("engram."):
                flags = next((each for each in (*rest, *options.values()) if isinstance(each, re.RegexFlag)), 0)
                seen[module, pattern, flags, name] = None
            return function(pattern, *rest, **options)

        return call

    with ExitStack() as patches:
        for name in _FUNCTIONS:
            patches.enter_context(patch.object(re, name, recording(name, getattr(re, name))))
        workload(text)
    return [_use(module, re.compile(pattern, flags), name) for module, pattern, flags, name in seen]


def pumps(pattern: re.Pattern[str]) -> list[Family]:
    """For each repeat: a way to reach it, then what it takes, over and over, and an end that fits or does not."""
    found = [Family(("", each, "\0")) for each in ("a", "1", " ", "\n", "a ")]
    for before, units in _repeats(_parser.parse(pattern.pattern, pattern.flags), [""], pattern.flags):
        for unit in filter(None, units):
            found += [Family((before, unit, "\0")), Family((before, unit, "\n\0a"))]
        if before:
            found += [Family(("", before + each, "\0")) for each in ("", " ", "\n", *units[:3])]
    return list(dict.fromkeys(found))


def _repeats(nodes: Any, ways: list[str], flags: int) -> Iterator[tuple[str, list[str]]]:
    for node in nodes:
        is_repeat = node[0].name.endswith("REPEAT") and node[1][1] > _MANY
        # What is inside a repeat is also reached after a first round of it.
        within = [*ways, ways[0] + _samples(node[1][2], flags)[0]] if is_repeat else ways
        for inner in _children(node):
            yield from _repeats(inner, within, flags)
        if is_repeat:
            units = _samples(node[1][2], flags)
            # A word and a mark in turn give a new start at every step.
            mixed = [units[0] + each for each in units[1:]]
            yield from ((way, units + mixed) for way in ways)
        ways = _joined(ways, _samples([node], flags), 3)


def _children(node: Any) -> list[Any]:
    kind, value = node[0].name, node[1]
    if kind == "BRANCH":
        return value[1]
    if kind == "ATOMIC_GROUP":
        return [value]
    return [value[-1]] if kind in ("SUBPATTERN", "ASSERT", "ASSERT_NOT") or kind.endswith("REPEAT") else []


def _samples(nodes: Any, flags: int) -> list[str]:
    """Some texts that the nodes match, the plainest first."""
    found = [""]
    for node in nodes:
        kind, value = node[0].name, node[1]
        if kind == "LITERAL":
            options = [chr(value)]
        elif kind in ("IN", "ANY", "NOT_LITERAL"):
            options = _characters((node[0], tuple(value) if kind == "IN" else value), flags)
        elif kind.endswith("REPEAT"):
            inner = _samples(value[2], flags)
            options = [inner[0] * value[0], *(each * max(value[0], 1) for each in inner)]
        elif kind == "ASSERT" and value[0] < 0:
            options = [""] if any(found) else _samples(value[1], flags)
        elif kind.startswith("ASSERT"):
            continue
        else:
            options = [each for inner in _children(node) for each in _samples(inner, flags)] or [""]
        found = _joined(found, options, len(_ALPHABET))
    return found


def _joined(starts: list[str], ends: list[str], most: int) -> list[str]:
    pairs = [starts[0] + end for end in ends[:2]] + [start + ends[0] for start in starts]
    return list(dict.fromkeys(pairs + [starts[0] + end for end in ends]))[:most]


@cache
def _characters(node: Any, flags: int) -> list[str]:
    one = _compiler.compile(_parser.SubPattern(_parser.State(), [node]), flags)
    listed = [value if kind.name == "LITERAL" else value[0] for kind, value in _members(node)]
    return [each for each in dict.fromkeys([*_ALPHABET, *map(chr, listed)]) if one.match(each)] or [""]


def _members(node: Any) -> list[Any]:
    return [each for each in node[1] if each[0].name in ("LITERAL", "RANGE")] if node[0].name == "IN" else []
