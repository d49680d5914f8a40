"""Taking memories out, and bringing a lossless export back in."""

import filecmp
import os
from functools import partial
from pathlib import Path

from engram.core.errors import InvalidInput, NotAllowed
from engram.core.folder import Folder, located, replacing
from engram.core.kinds import Audience, Format, Kind, Origin, Status
from engram.core.requests import Filters
from engram.db.schema import FORMAT_VERSION
from engram.features.exporting.archive import Archive, ArchiveWriter, checked_rows
from engram.features.exporting.checksums import write_layout
from engram.features.exporting.layouts import files_of
from engram.features.exporting.merge import merge_rows
from engram.features.exporting.reports import ArchiveImported, Exported
from engram.features.exporting.rows import export_records, stream_records
from engram.features.exporting.sending import send_archive
from engram.features.forgetting.screening import screen_store
from engram.handle import Handle
from engram.runtime import LocalBackend
from engram.search.lookup import list_memories


def export(
    memory: Handle,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    overwrite: bool = False,
    all_agents: bool = False,
    audience: str = "private",
) -> Exported:
    """Write everything to a `.jsonl` file, or the current memories to a folder.

    `format` is `jsonl`, `memory`, `openclaw`, `notes` or `skills`; by default the path's name tells.
    `all_agents` is for `jsonl`. `audience="group"` keeps what is personal out of a folder.
    """
    target = located(path)
    chosen = _format_named(Path(path).name) if format is None else Format.parse(format)
    if chosen is not Format.JSONL:
        if all_agents:
            raise InvalidInput("A folder holds one agent's memory. Export all agents to a .jsonl file.")
        return _export_layout(memory, target, chosen, overwrite, audience)
    if Audience.parse(audience) is Audience.GROUP:
        raise InvalidInput("JSON Lines holds everything, personal or not. For a group, export to a folder.")
    return _export_archive(memory, target, overwrite, all_agents)


def import_archive(
    memory: Handle, path: str | os.PathLike[str], *, embed: bool = True, dry_run: bool = False
) -> ArchiveImported:
    """Add what a `.jsonl` export holds and the store lacks: all of it, or after any failure none."""
    archive = Archive(located(path))
    if archive.agent is not None and (named := memory.agent_id) != archive.agent:
        notices = [f"The memory of {archive.agent!r} is imported as that of {named!r}."]
    else:
        notices = []
    rows = partial(checked_rows, archive, archive.path, archive.agent, memory.agent_id)
    for _ in rows():
        pass  # a damaged file is refused before the store is locked
    if isinstance(memory.backend, LocalBackend):
        imported = memory.run(merge_rows, rows(), embed, dry_run)
        if archive.version < FORMAT_VERSION and not dry_run:
            screen_store(memory.backend.runtime)
    else:
        imported = send_archive(memory, archive, embed, dry_run)
    imported.notices[:0] = notices
    return imported


def _export_archive(memory: Handle, target: Path, overwrite: bool, all_agents: bool) -> Exported:
    if target.exists() and (not target.is_file() or target == located(memory.store)):
        raise InvalidInput(f"{target} is a folder, a device or the store itself. Name a new file.")
    with replacing(target) as file:
        writer = ArchiveWriter(file, None if all_agents else memory.agent_id)
        if isinstance(memory.backend, LocalBackend):
            memory.run(stream_records, writer.add, all_agents)
        elif all_agents:
            raise NotAllowed("No token may export other agents' memories. Run it where the store is.")
        else:
            for record in memory.run(export_records):
                writer.add(record)
        writer.finish()
        file.flush()
        if target.exists() and not overwrite and not filecmp.cmp(target, file.name, shallow=False):
            raise InvalidInput(f"{target} exists, and was left as it is. Choose another name, or pass --overwrite.")
    return Exported(path=str(target), format=Format.JSONL, memories=writer.rows["memories"], rows=dict(writer.rows))


def _export_layout(memory: Handle, target: Path, layout: Format, overwrite: bool, audience: str) -> Exported:
    filters = Filters(kind=Kind.SKILL if layout is Format.SKILLS else None, audience=audience)
    live = [each for each in memory.run(list_memories, filters, None) if each.status in (Status.OPEN, Status.STALE)]
    # An agent takes these files as instructions.
    trusted = [each for each in live if each.origin is not Origin.UNTRUSTED]
    files = files_of(layout, trusted, memory.caller.timezone)
    written, removed, notices = write_layout(Folder(target), layout, files, overwrite=overwrite)
    if len(trusted) < len(live):
        notices.append(f"Untrusted memories were left out: {len(live) - len(trusted)}. A .jsonl export has them.")
    if any(each.personal for each in trusted) and any((at / ".git").exists() for at in (target, *target.parents)):
        notices.append("Personal memories are now in a git checkout. `--audience group` leaves them out.")
    return Exported(
        path=str(target), format=layout, memories=len(trusted), written=written, removed=removed, notices=notices
    )


def _format_named(name: str) -> Format:
    name = name.lower()
    if name.endswith((".jsonl", ".ndjson")):
        return Format.JSONL
    if "." in name.lstrip("."):
        raise InvalidInput(f"The name {name!r} tells no format. End it in .jsonl, or pass --format.")
    return {".memory": Format.MEMORY, "skills": Format.SKILLS}.get(name, Format.NOTES)
