"""The project that a past turn belongs to."""

import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from engram.core.caller import ProjectRef
from engram.core.checkouts import project_of_work


class Projects:
    """For one transcript."""

    def __init__(self, named_folders: Mapping[str, str]) -> None:
        self._named = named_folders
        self._found: dict[str, ProjectRef | None] = {}

    def of(self, folder: str) -> ProjectRef | None:
        if folder not in self._found:
            self._found[folder] = self._around(folder) or project_of_work(Path(folder), self._named)
        return self._found[folder]

    def _around(self, folder: str) -> ProjectRef | None:
        """A folder that is gone, or on another machine, goes with the one above it in which the session worked."""
        gone = PureWindowsPath(folder)  # which reads either sort of separator
        above = (project for known, project in self._found.items() if project and gone.is_relative_to(known))
        return None if os.path.isdir(folder) else next(above, None)  # noqa: PTH112
