"""How this copy of Engram was installed, so that an error can name the command that adds an extra to it."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

_NAME = "engram-agent"


def how_to_add(extra: str) -> str:
    """A sentence with the command. It never asks an index for Engram by name, which may be another's package there."""
    from importlib import metadata, util

    package = next(iter(metadata.distributions(name=_NAME)), None)
    extras = _extras(package.requires or []) if package else {}
    if not package or extra not in extras:  # run from a checkout, which may be newer than its installation
        return f"In Engram's source folder, run: pip install {quoted(f'.[{extra}]')}"
    if Path(sys.prefix, "pipx_metadata.json").is_file():
        command = ["pipx", "inject", Path(sys.prefix).name, *extras[extra]]
    elif Path(sys.prefix, "uv-receipt.toml").is_file():
        # uv makes the environment anew, and would drop the extras that are not named again.
        present = {re.sub(r"[_.]", "-", each.name).lower() for each in metadata.distributions()}
        kept = {name for name, needs in extras.items() if {re.split(r"[^\w-]", each)[0] for each in needs} <= present}
        wanted = f"{_NAME}[{','.join(sorted({extra, *kept}))}]{_origin(package.read_text('direct_url.json'))}"
        command = ["uv", "tool", "install", wanted]
    elif util.find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install", *extras[extra]]
    else:
        command = ["uv", "pip", "install", "--python", sys.executable, *extras[extra]]
    return f"Run: {' '.join(map(quoted, command))}"


def _extras(requirements: list[str]) -> dict[str, list[str]]:
    extras: dict[str, list[str]] = {}
    for each in requirements:
        if found := re.fullmatch(r"""([^;]++); *extra == ['"](.+)['"]""", each):
            extras.setdefault(found[2], []).append(found[1].rstrip())
    return extras


def _origin(recorded: str | None) -> str:
    """Where it was installed from, as the end of a requirement. Nothing is recorded for an index."""
    if not recorded:
        return ""
    origin = json.loads(recorded)
    if not (repository := origin.get("vcs_info")):
        return f" @ {origin['url']}"
    revision = repository.get("requested_revision")
    return f" @ {repository['vcs']}+{origin['url']}{f'@{revision}' if revision else ''}"


def quoted(word: str) -> str:
    """For a command that the user is told to run. Of Windows' shells, not all take single quotes."""
    return shlex.quote(word) if os.name != "nt" else f'"{word}"' if re.search(r"[ <>\[&()';]", word) else word
