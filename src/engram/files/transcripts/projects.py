"""The project that a past turn belongs to."""

import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from engram.domain.caller import ProjectRef
from engram.repo.project import detect_project


class Projects:
    """For one transcript."""

    def __init__(self, named_folders: Mapping[str, str]) -> None:
        self._named = named_folders
        self._found: dict[str, ProjectRef | None] = {}

    def of(self, folder: str) -> ProjectRef | None:
        if folder not in self._found:
            self._found[folder] = self._detect(folder)
        return self._found[folder]

    def _detect(self, folder: str) -> ProjectRef | None:
        here = Path(folder)
        nearest = next((each for each in (here, *here.parents) if os.path.isdir(each)), None)  # noqa: PTH112
        if here.is_absolute() and nearest:
            found = detect_project(here, self._named) or (nearest != here and detect_project(nearest, self._named))
            if found or nearest == here:
                return found or None
        # The folder is gone or on another machine. Its name keeps what was said there out of every other project.
        gone = PureWindowsPath(folder)  # which reads either sort of separator
        above = (project for known, project in self._found.items() if project and gone.is_relative_to(known))
        return next(above, ProjectRef(gone.name[:100]) if gone.name.strip() else None)
