"""Records in tests/released/interface.txt what the user docs show, unless that would break what is recorded there.

A name is pinned once the docs show it, and stays so whatever becomes of them. Anything else is free to change.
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
from engram.handle import Handle
from engram.mcp import catalog
from engram.runtime import every_operation
from engram.server import app
from engram.server import schema as server_schema
from scripts.write_reference import contexts

ROOT = Path(__file__).parents[1]
PINNED = ROOT / "tests" / "released" / "interface.txt"
_ADAPTERS = (anthropic.EngramMemoryTool, anthropic.AsyncEngramMemoryTool, langgraph.EngramStore)
_FOR_CONTRIBUTORS = ("architecture.md", "contributing.md")
# These are exported for their types, and what they hold is no part of the promise. The settings have their own lines.
_OPAQUE = ("Caller", "ProjectRef", "Settings")
_PLUMBING = ("backend",)


def current():
    """All that could be pinned, whether the docs show it or not."""
    parts = (_python(), _commands(), _tools(), _routes(), _settings())
    return {name: list(parameters) for part in parts for name, parameters in part}


def pinned():
    lines = (line.rpartition(":") for line in PINNED.read_text("utf-8").splitlines())
    return {name: parameters.split() for name, _, parameters in lines}


def manual(root=ROOT):
    pages = [root / "README.md", *(root / "docs").rglob("*.md")]
    return "\n".join(page.read_text("utf-8") for page in pages if page.name not in _FOR_CONTRIBUTORS)


def to_pin(interface, already, text):
    """What is pinned already, what `text` shows, and the records that the methods among those return."""
    words = set(re.findall(r"(?<=[`.])\w+(?=[`(])|(?<=/v1/)\w+", text))
    names = {name for name in interface if name in already or _is_shown(name, words)}
    methods = [name.rpartition(".")[2] for name in names if name.startswith("python engram.Engram.")]
    returned = {each for method in methods for each in _records_of(getattr(engram.Engram, method))}
    names |= {name for name in interface if name.startswith(("python", "json")) and _owner(name) in returned}
    return {name: parameters for name, parameters in interface.items() if name in names}


def _owner(name):
    """The class or the operation that a line is about."""
    return re.sub(r"^(engram\.|/v1/)", "", name.split()[1]).partition(".")[0]


def _is_shown(name, words):
    if name.startswith("python engram.Engram."):
        return name.rpartition(".")[2] in words
    if name.startswith("route /v1/"):
        return _owner(name) in words and hasattr(engram.Engram, _owner(name))
    if name.startswith(("python engram.", "json")) and _owner(name) != "adapters":
        return _owner(name) in words
    return True  # commands and settings have generated pages, and an agent is shown every tool


def _records_of(method):
    """The exported names in its return type, in their fields' types, and so on."""
    found, waiting = set(), [str(getattr(method, "__annotations__", {}).get("return"))]
    while waiting:
        for name in set(re.findall(r"\w+", waiting.pop())) & set(engram.__all__) - found - {"Engram"}:
            found.add(name)
            if dataclasses.is_dataclass(record := getattr(engram, name)):
                waiting += [str(each.type) for each in dataclasses.fields(record)]
    return found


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
    if thing.__name__ in _OPAQUE:
        yield name, []
    elif inspect.isfunction(thing):
        yield name, _signature(thing)
    elif issubclass(thing, Enum):
        yield name, _named([f"{each.name}={each.value}" for each in thing])
    elif issubclass(thing, Exception):
        yield name, _named([base.__name__ for base in thing.__mro__[1:-2]])
    else:
        is_record = dataclasses.is_dataclass(thing)
        yield name, _named([each.name for each in dataclasses.fields(thing)]) if is_record else _signature(thing)
        # The twin's methods are pinned as Engram's.
        for member in sorted({*dir(thing)} - ({*dir(engram.Engram)} if thing is engram.AsyncEngram else set())):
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
        elif each.name not in ("self", "ctx", *_PLUMBING) and each.annotation not in (Handle, "Handle"):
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
            for path in dict.fromkeys(route.path.replace("{name}", name) for name in every_operation()):
                yield f"route {path}", _named(sorted(route.methods - {"HEAD"}))
    document = server_schema.document()
    schemas = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        if "post" in methods:
            body = methods["post"]["requestBody"]["content"]["application/json"]["schema"]
            yield from _schema(f"route {path} body", body, schemas)
    for name in (*engram.__all__, "Error"):
        if "properties" in schemas.get(name, ()):
            yield f"json {name}", _named(schemas[name]["properties"])


def _schema(name, schema, shared=None):
    """An object's fields, or a choice's values. What is inside goes by its field's name, and not by its class's."""
    for inner in (schema, schema.get("items", {}), *schema.get("anyOf", ())):
        if "$ref" in inner and "enum" in (inner := shared[inner["$ref"].rpartition("/")[2]]):
            continue  # it is pinned once, as a Python enum
        if "properties" in inner or "enum" in inner:
            yield name, _named(inner.get("enum") or inner["properties"], inner.get("required", ()))
            for field, value in inner.get("properties", {}).items():
                yield from _schema(f"{name} [{field}]", value, shared)


def _settings():
    for table, fields in get_type_hints(Settings).items():
        yield f"settings {table}", _named([each.name for each in dataclasses.fields(fields)])
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    yield "environment", _named(sorted(set(re.findall(r'"(ENGRAM_[A-Z_]+)"', source))))


def main():
    interface = current()
    if found := breaks(pinned(), interface):
        sys.exit("\n".join(["Nothing was pinned. Keep these working:", *found]))
    chosen = to_pin(interface, pinned(), manual())
    lines = (" ".join([f"{name}:", *parameters]) + "\n" for name, parameters in sorted(chosen.items()))
    PINNED.write_text("".join(lines), "utf-8", newline="\n")
    print(f"Pinned {len(chosen)} names in {PINNED.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
