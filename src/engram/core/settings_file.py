"""Reading and showing the TOML settings file."""

import json
import math
import os
import tomllib
from collections.abc import Iterator
from dataclasses import Field, fields, replace
from difflib import get_close_matches
from typing import Any

from engram.core import checks, limits
from engram.core.decode import encoding_of
from engram.core.errors import InvalidInput, SettingsError
from engram.core.paths import default_store, settings_file
from engram.core.settings import Settings

_REMEDY = "Mend the file, or delete it to use the defaults."
_MISSPELT = 0.9  # a name this like a setting's is taken for a slip
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "a quoted string"}


def load_settings() -> Settings:
    path = settings_file()
    try:
        raw = checks.read_file(path, limits.SETTINGS_BYTES, _REMEDY)
        tables = tomllib.loads(raw.decode(encoding_of(raw)))
    except (FileNotFoundError, NotADirectoryError):
        return Settings()
    except InvalidInput as error:
        raise SettingsError(str(error)) from None
    except (OSError, ValueError, RecursionError) as error:
        cause = "its values are nested too deeply" if isinstance(error, RecursionError) else error
        raise SettingsError(f"Cannot read {path}: {cause}. {_REMEDY}") from None
    return settings_in(tables)


def settings_in(tables: dict[str, Any]) -> Settings:
    """From the settings file's content."""
    path = settings_file()
    if unknown := list(_unknown(tables)):
        raise SettingsError(
            f"{path} has unknown settings. Delete their lines, or mend the names: {', '.join(unknown)}."
        )
    chosen = {
        name: _overlaid(defaults, tables.get(name, {}), f"{path}: {name}")
        for name, defaults in vars(Settings()).items()
    }
    return Settings(**chosen)


def store_location(given: str | os.PathLike[str] | None, settings: Settings) -> str:
    return str(given or os.environ.get("ENGRAM_STORE") or settings.store.location or default_store())


def _unknown(tables: dict[str, Any]) -> Iterator[str]:
    """An unknown table that is empty sets nothing, and so is no fault."""
    known = [f"{table}.{name}" for table, defaults in vars(Settings()).items() for name in vars(defaults)]
    for table, given in tables.items():
        if not isinstance(given, dict):
            yield from () if table in vars(Settings()) else [table]
            continue
        for name in (f"{table}.{each}" for each in given):
            if name not in known:
                near = get_close_matches(name, known, 1, _MISSPELT)
                yield f"{name} (did you mean {near[0]}?)" if near else name


def _overlaid(defaults: Any, given: Any, label: str) -> Any:
    if not isinstance(given, dict):
        raise SettingsError(f"{label} cannot be {given!r}. Use a table.")
    changes = {}
    for each in fields(defaults):
        if each.name in given:
            default, value = getattr(defaults, each.name), given[each.name]
            if wanted := _fault(each, default, value):
                raise SettingsError(f"{label}.{each.name} cannot be {value!r}. Use {wanted}.")
            changes[each.name] = type(default)(value)
    return replace(defaults, **changes)


def fault_in(name: str, value: Any) -> str | None:
    """What the value of the setting `table.name` should be instead, or None if it is fine."""
    table, _, key = name.partition(".")
    defaults = getattr(Settings(), table)
    return _fault(next(each for each in fields(defaults) if each.name == key), getattr(defaults, key), value)


def _fault(setting: "Field[Any]", default: Any, value: Any) -> str | None:
    """What the value should be instead, or None if it is fine."""
    if isinstance(default, tuple):
        return None if isinstance(value, list) and all(isinstance(v, str) for v in value) else "a list of strings"
    if isinstance(default, dict):
        fine = isinstance(value, dict) and all(isinstance(v, str) for v in value.values())
        return None if fine else "a table of strings"
    if type(value) is not type(default) and (type(default), type(value)) != (float, int):
        return _TYPE_NAMES[type(default)]
    if (choices := setting.metadata.get("choices")) and value not in choices:
        return f"one of: {', '.join(choices)}"
    least, most = setting.metadata.get("least", 0), setting.metadata.get("most", math.inf)
    if type(default) in (int, float) and not (math.isfinite(value) and least <= value <= most):
        return f"a number from {least}" + (f" to {most}" if most < math.inf else " up")
    return None


def as_toml(settings: Settings) -> str:
    """The settings as a file. Defaults are commented out, so that a copy keeps following them."""
    lines = []
    for table in fields(settings):
        values, defaults = getattr(settings, table.name), getattr(Settings(), table.name)
        lines.append(f"[{table.name}]")
        for each in fields(values):
            value = getattr(values, each.name)
            mark = "# " if value == getattr(defaults, each.name) else ""
            lines += [f"## {each.metadata['meaning']}", f"{mark}{each.name} = {as_literal(value)}"]
        lines.append("")
    return "\n".join(lines)


def as_literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_literal(k)} = {as_literal(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
