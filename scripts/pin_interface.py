"""Records the public interface in tests/released/interface.txt, unless that would break what is recorded there.

A line is `name: parameters`. A parameter that may be left out ends in `?`, and those after `*` are passed by name.
"""

import dataclasses
import inspect
import re
import sys
from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_type_hints

import click

import engram
from engram.adapters import anthropic, langgraph
from engram.core.requests import Filters
from engram.core.settings import Settings
from engram.mcp import catalog
from engram.server import app
from engram.server import schema as server_schema
from scripts.write_reference import contexts

ROOT = Path(__file__).parents[1]
PINNED = ROOT / "tests" / "released" / "interface.txt"
_ADAPTERS = (anthropic.EngramMemoryTool, anthropic.AsyncEngramMemoryTool, langgraph.EngramStore)


def current():
    parts = (_python(), _commands(), _tools(), _routes(), _settings())
    return {name: list(parameters) for part in parts for name, parameters in part}


def pinned():
    lines = (line.rpartition(":") for line in PINNED.read_text("utf-8").splitlines())
    return {name: parameters.split() for name, _, parameters in lines}


def breaks(before, after):
    """What a program written against `before` could trip over in `after`."""
    found = [f"{name} is gone" for name in before if name not in after]
    return found + [
        f"{name} {fault}" for name in before if name in after for fault in _faults(before[name], after[name])
    ]


def _faults(before, after):
    if _positional(after)[: len(_positional(before))] != _positional(before):
        yield "takes its arguments in another order"
    names = {each.removesuffix("?") for each in after}
    yield from (f"lost {each}" for each in before if each.removesuffix("?") not in names | {"*"})
    yield from (f"now requires {each}" for each in after if each not in (*before, "*") and not each.endswith("?"))


def _positional(parameters):
    return [each.removesuffix("?") for each in parameters[: [*parameters, "*"].index("*")]]


def _named(names, required=()):
    return ["*", *(name.replace(" ", "_") + "?" * (name not in required) for name in names)] if names else []


def _python():
    for name in engram.__all__:
        yield from _described(f"python engram.{name}", getattr(engram, name))
    for adapter in _ADAPTERS:
        yield from _described(f"python {adapter.__module__}.{adapter.__name__}", adapter)
    yield "python filters", _named([each.name for each in dataclasses.fields(Filters)])


def _described(name, thing):
    if inspect.isfunction(thing):
        yield name, _signature(thing)
    elif issubclass(thing, Enum):
        yield name, _named([f"{each.name}={each.value}" for each in thing])
    elif issubclass(thing, Exception):
        yield name, _named([base.__name__ for base in thing.__mro__[1:-2]])
    else:
        is_record = dataclasses.is_dataclass(thing)
        yield name, _named([each.name for each in dataclasses.fields(thing)]) if is_record else _signature(thing)
        for member in dir(thing):
            yield from _member(f"{name}.{member}", thing, member)


def _member(name, owner, member):
    home = next((base for base in owner.__mro__ if member in vars(base)), object)
    if member.startswith("_") or not home.__module__.startswith("engram"):
        return
    if inspect.isroutine(value := getattr(owner, member)) and callable(value):
        yield name, _signature(value)
    elif member not in getattr(owner, "__dataclass_fields__", ()):
        yield name, []


def _signature(function):
    parameters = []
    for each in inspect.signature(function).parameters.values():
        if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) and "*" not in parameters:
            parameters.append("*")
        if each.kind is each.VAR_KEYWORD:
            parameters.append("...?")
        elif (
            each.name not in ("self", "ctx")
            and not str(each.annotation).endswith("Handle'>")
            and each.annotation != "Handle"
        ):
            parameters.append(each.name + "?" * (each.default is not each.empty))
    return parameters


def _commands():
    for ctx in contexts():
        name, parameters = f"command {ctx.command_path}", ctx.command.get_params(ctx)
        arguments = [each for each in parameters if isinstance(each, click.Argument)]
        flags = {flag: each for each in parameters if each not in arguments for flag in each.opts + each.secondary_opts}
        named = _named(flags, [flag for flag, each in flags.items() if each.required])
        yield name, [each.name + "?" * (not each.required) for each in arguments] + named
        for each in parameters:
            if isinstance(each.type, click.Choice):
                yield f"{name} [{each.opts[0]}]", _named([str(choice) for choice in each.type.choices])


def _tools():
    for tool in catalog.TOOLS.values():
        yield from _schema(f"mcp {tool.name}", tool.listed().input_schema)


def _routes():
    with TemporaryDirectory() as folder, engram.Engram(store=Path(folder, "s.db"), settings=Settings()) as memory:
        for route in app.create_app(memory).routes:
            yield f"route {route.path}", _named(sorted(route.methods - {"HEAD"}))
    for name, schema in server_schema.document()["components"]["schemas"].items():
        yield from _schema(f"json {name}", schema)


def _schema(name, schema):
    properties = schema.get("properties", {})
    yield name, _named(schema.get("enum") or properties, schema.get("required", ()))
    for field, inner in properties.items():
        if "enum" in inner:
            yield f"{name} [{field}]", _named(inner["enum"])


def _settings():
    for table, fields in get_type_hints(Settings).items():
        yield f"settings {table}", _named([each.name for each in dataclasses.fields(fields)])
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    yield "environment", _named(sorted(set(re.findall(r'"(ENGRAM_[A-Z_]+)"', source))))


def main():
    interface = current()
    if PINNED.exists() and (found := breaks(pinned(), interface)):
        sys.exit("\n".join(["Nothing was pinned. Keep these working:", *found]))
    lines = (" ".join([f"{name}:", *parameters]) + "\n" for name, parameters in interface.items())
    PINNED.write_text("".join(lines), "utf-8", newline="\n")


if __name__ == "__main__":
    main()
