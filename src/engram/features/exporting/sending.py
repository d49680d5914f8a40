"""An export's way through a server: in one request, which is one transaction."""

import json
from collections.abc import Iterator
from dataclasses import replace

from engram.core.caller import is_shared
from engram.core.errors import InvalidInput, NotAllowed
from engram.core.kinds import Origin
from engram.core.wire import Redacted
from engram.db.database import Connection
from engram.db.view import View
from engram.features.exporting.admission import Rows, admitted, without_secrets
from engram.features.exporting.archive import Archive, checked_rows
from engram.features.exporting.merge import merge_chosen
from engram.features.exporting.reports import ArchiveImported
from engram.features.exporting.rows import Record
from engram.handle import Handle
from engram.runtime import Context, operation

_ENVELOPE_BYTES = 1000


@operation(reads=True)
def request_limit(ctx: Context) -> int:
    """How many bytes a request may have."""
    return ctx.settings.server.request_bytes


@operation()
def import_records(
    ctx: Context, records: list[dict[str, object]], agent: str, embed: bool = True, dry_run: bool = False
) -> ArchiveImported:
    """Add the rows of an export of `agent` as the caller's own: all that it may bring, or after any failure none."""
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot import an export. Use a token with more trust.")
    labels = set[str]()

    def checked(some: list[Record]) -> Rows:
        return list(checked_rows(enumerate(some, 1), "records", agent, ctx.caller.agent))

    checked(records)  # redacting relies on their shape
    rows = checked([without_secrets(each, labels) for each in records])

    def choose(db: Connection, view: View) -> tuple[Rows, list[str]]:
        return admitted(ctx, db, view, rows)

    return replace(merge_chosen(ctx, choose, embed, dry_run), redacted=sorted(labels))


def send_archive(memory: Handle, archive: Archive, embed: bool, dry_run: bool) -> ArchiveImported:
    """Of an export of all agents, only the caller's own rows and the shared ones leave this machine."""
    owner, labels, records = archive.agent or memory.agent_id, set[str](), list[Record]()
    most, size = memory.run(request_limit), _ENVELOPE_BYTES
    for record in _records_of(archive, owner):
        records.append(Redacted(without_secrets(record, labels)))
        if (size := size + len(json.dumps(records[-1])) + len(", ")) > most:
            raise InvalidInput(
                f"{archive.path} is too large for one request to this server ({most:,} bytes), so nothing was imported."
                " Raise server.request_bytes there, or copy the file to the server's machine and run"
                f" `engram import {archive.path.name} --agent {memory.agent_id}`."
            )
    imported = memory.run(import_records, records, owner, embed, dry_run)
    if archive.agent is None:
        imported.notices.append(f"Of all the agents in the export, only {owner!r} was imported.")
    return replace(imported, redacted=sorted({*labels, *imported.redacted}))


def _records_of(archive: Archive, owner: str) -> Iterator[Record]:
    return (each for _, each in archive if each["namespace"] == owner or is_shared(each["namespace"]))
