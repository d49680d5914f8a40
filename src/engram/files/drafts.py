"""From a file to the drafts that an import stores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from engram.domain.checks import storable
from engram.domain.requests import Draft, from_mapping
from engram.files.reader import read_file


def drafts_from(path: Path, defaults: Mapping[str, Any]) -> tuple[list[tuple[str, Draft]], list[str], list[str]]:
    """Each draft with its place in the file, what could not be read, and the sorts of secret removed."""
    path = path.expanduser().absolute()
    reading, name = read_file(path), storable(str(path))
    given = {key: value for key, value in defaults.items() if value is not None}
    drafts = []
    for claim in reading.claims:
        place = f"{name}:{claim.first_line}" + (f"-{claim.last_line}" if claim.last_line > claim.first_line else "")
        drafts.append((place, from_mapping(Draft, {"source": place, **given, **claim.fields})))
    return drafts, [f"{name}:{problem.line}: {problem.message}" for problem in reading.problems], reading.redacted
