"""Memories from files and folders."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from engram import clients
from engram.api.connection import DETECT, Connection, Progress
from engram.core.checkouts import detect_project
from engram.core.errors import InvalidInput
from engram.core.records import Imported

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
        from engram.features.importing.detect import find_sources
        from engram.features.importing.run import ImportRun

        there = self._where_it_lies(path, defaults)
        return ImportRun(there, defaults, dry_run=dry_run, embed=embed).of(find_sources(path), progress)

    def import_file(
        self,
        /,
        path: str | os.PathLike[str],
        *,
        embed: bool = True,
        **defaults: Any,
    ) -> Imported:
        """Like `import_path`, for this one file: what it includes with `@` is not read."""
        from engram.features.importing.detect import find_sources
        from engram.features.importing.run import ImportRun

        return ImportRun(self._where_it_lies(path, defaults), defaults, dry_run=False, embed=embed).of(
            find_sources(path, includes=False)
        )

    def _where_it_lies(self, path: str | os.PathLike[str], defaults: dict[str, Any]) -> Engram:
        """A project's files do not go global for being imported from outside it. A chosen caller is left as it is."""
        memory, is_chosen = cast("Engram", self), self._project is not DETECT or not self._owns_backend
        is_path = isinstance(path, str | os.PathLike) and os.path.exists(path)  # noqa: PTH110
        if is_chosen or self.caller.project or defaults.get("scope") or not is_path:
            return memory
        place = Path(path).absolute()
        if clients.is_project_memory(place):
            raise InvalidInput(
                f"{path} holds the notes of one project, which cannot be told from here."
                " Import it from inside that project, or give --project or --scope global."
            )
        project = detect_project(place if place.is_dir() else place.parent, self.settings.user.projects)
        return memory.acting_as(replace(self.caller, project=project))
