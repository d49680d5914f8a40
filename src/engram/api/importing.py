"""Memories from files and folders."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, cast

from engram.api.connection import Connection, Progress
from engram.domain.records import Imported

if TYPE_CHECKING:
    from engram.api import Engram


class ImportMethods(Connection):
    def import_path(
        self,
        /,
        path: str | os.PathLike[str],
        *,
        dry_run: bool = False,
        embed: bool = True,
        progress: Progress | None = None,
        **defaults: Any,
    ) -> Imported:
        """Import a file or a folder, whatever it holds. `defaults` are arguments of `remember` for every claim.

        `dry_run` reports what would happen and changes nothing. `progress` is told the steps done and their number:
        a step is a file, or a part of a long one.
        """
        from engram.api.import_run import ImportRun
        from engram.files.detect import find_sources

        return ImportRun(cast("Engram", self), defaults, dry_run=dry_run, embed=embed).of(find_sources(path), progress)

    def import_file(
        self,
        /,
        path: str | os.PathLike[str],
        *,
        embed: bool = True,
        **defaults: Any,
    ) -> Imported:
        """Like `import_path`, for this one file: what it includes with `@` is not read."""
        from engram.api.import_run import ImportRun
        from engram.files.detect import find_sources

        return ImportRun(cast("Engram", self), defaults, dry_run=False, embed=embed).of(
            find_sources(path, includes=False)
        )
