"""Reading and showing the TOML settings file."""

import json
import math
import tomllib
from dataclasses import Field, fields, replace
from pathlib import Path
from typing import Any

from engram.core import checks, limits
from engram.core.errors import InvalidInput, SettingsError
from engram.core.paths import settings_file
from engram.core.settings import Settings

_REMEDY = "Mend the file, or delete it to use the defaults."
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "a quoted string"}


def load_settings() -> Settings:
    path = settings_file()
    try:
        raw = checks.read_file(path, limits.SETTINGS_BYTES, _REMEDY)
        tables = tomllib.loads(raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return Settings()
    except InvalidInput as error:
        raise SettingsError(str(error)) from None
    except (OSError, ValueError, RecursionError) as error:
        cause = "its values are nested too deeply" if isinstance(error, RecursionError) else error
        raise SettingsError(f"Cannot read {path}: {cause}. {_REMEDY}") from None
    settings: Settings = _overlaid(Settings(), tables, path, "")
    return settings


def _overlaid(defaults: Any, given: dict[str, Any], path: Path, prefix: str) -> Any:
    known = {each.name: each for each in fields(defaults)}
    changes = {}
    for name, value in given.items():
        if name not in known:
            raise SettingsError(f"{path}: unknown setting {prefix}{name}. Use one of: {', '.join(known)}.")
        default = getattr(defaults, name)
        if not prefix and isinstance(value, dict):
            changes[name] = _overlaid(default, value, path, f"{name}.")
        elif wanted := _fault(known[name], default, value):
            raise SettingsError(f"{path}: {prefix}{name} cannot be {value!r}. Use {wanted}.")
        else:
            changes[name] = type(default)(value)
    return replace(defaults, **changes)


def _fault(setting: "Field[Any]", default: Any, value: Any) -> str | None:
    """What the value should be instead, or None if it is fine."""
    if isinstance(default, tuple):
        return None if isinstance(value, list) and all(isinstance(v, str) for v in value) else "a list of strings"
    if isinstance(default, dict):
        fine = isinstance(value, dict) and all(isinstance(v, str) for v in value.values())
        return None if fine else "a table of strings"
    if type(value) is not type(default) and (type(default), type(value)) != (float, int):
        return _TYPE_NAMES.get(type(default), f"a table, [{setting.name}]")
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
