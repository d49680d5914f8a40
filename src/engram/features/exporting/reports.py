"""What taking memories out, and bringing an export back in, report."""

from dataclasses import dataclass, field

from engram.core.kinds import Format


@dataclass(frozen=True, kw_only=True)
class Exported:
    """What `export` did. Files are named from `path`."""

    path: str
    format: Format
    memories: int
    rows: dict[str, int] = field(default_factory=dict)
    """By table, for JSON Lines."""
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """Files of an earlier export whose memories are gone."""
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ArchiveImported:
    """What `import_archive` did, or would do."""

    rows: dict[str, int]
    """How many the file has, by table."""
    added: dict[str, int]
    """How many the store gained."""
    superseded: int = 0
    """Memories of the store that the file had later versions of."""
    forgotten: int = 0
    """Memories of the file that stay out, because they were forgotten here."""
    notices: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    """The sorts of secret that were removed on the way through a server."""
