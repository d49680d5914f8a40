"""From a file to the drafts that an import stores."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engram.domain.checks import storable
from engram.domain.requests import Draft, from_mapping
from engram.files.reader import read_file


@dataclass(frozen=True)
class FileDrafts:
    """Each draft with its place in the file. The other fields are those of `Imported`."""

    drafts: list[tuple[str, Draft]]
    problems: list[str]
    skipped: list[str]
    redacted: list[str]


def drafts_from(path: Path, defaults: Mapping[str, Any]) -> FileDrafts:
    path = path.expanduser().absolute()
    reading, name = read_file(path), storable(str(path))
    given = {key: value for key, value in defaults.items() if value is not None}
    drafts = []
    for claim in reading.claims:
        place = f"{name}:{claim.first_line}" + (f"-{claim.last_line}" if claim.last_line > claim.first_line else "")
        drafts.append((place, from_mapping(Draft, {"source": place, **given, **claim.fields})))
    problems = [f"{name}:{each.line}: {each.message}" for each in reading.problems]
    skipped = [f"{name}:{each.line}: {each.message}" for each in reading.skipped]
    return FileDrafts(drafts, problems, skipped, reading.redacted)
