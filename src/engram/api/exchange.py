"""Memories from and to files."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engram.api.connection import Connection
from engram.domain.records import (
    Imported,
)
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.write import importing
else:
    importing = LazyModule("engram.write.importing")


class ExchangeMethods(Connection):
    def import_file(self, /, path: str | os.PathLike[str], *, embed: bool = True, **defaults: Any) -> Imported:
        """Store the claims of a Markdown or JSON Lines file. `defaults` are arguments of `remember` for all of them."""
        from engram.files.drafts import drafts_from

        read = drafts_from(Path(path), defaults)
        imported = self._run(importing.import_drafts, read.drafts, embed)
        redacted = sorted({*read.redacted, *imported.redacted})
        return replace(imported, problems=read.problems + imported.problems, skipped=read.skipped, redacted=redacted)
