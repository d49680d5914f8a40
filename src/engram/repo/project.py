"""Recognising a project from any of its folders."""

import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from engram.domain.caller import ProjectRef
from engram.domain.checkouts import LOCAL, aliases_at, home_of, path_alias, top_of
from engram.domain.checks import storable
from engram.repo.git import git

UNPLACED = ProjectRef("unplaced")
"""For what was said in a folder of which nothing is known."""
_SIGNS_OF_CODE = (
    *(".hg", ".svn", ".jj", "pyproject.toml", "setup.py", "requirements.txt", "package.json", "Cargo.toml", "go.mod"),
    *("pom.xml", "build.gradle", "build.gradle.kts", "Gemfile", "composer.json", "mix.exs", "CMakeLists.txt"),
    *("Package.swift", "pubspec.yaml", "deno.json", "Makefile", "Dockerfile"),
)


def detect_project(folder: Path, named_folders: Mapping[str, str]) -> ProjectRef | None:
    """The project of a folder: one that the user's settings name, else its git repository.

    None says that the folder is there, and in no project. One that is gone stands for itself.
    """
    if not folder.is_absolute():  # as on another sort of machine
        return _on_its_own(folder)
    folder = Path(os.path.realpath(folder))
    named = {Path(path).expanduser().resolve(): name for path, name in named_folders.items()}
    if name := next((named[each] for each in (folder, *folder.parents) if each in named), None):
        return ProjectRef(name)
    if top := top_of(folder):
        return _repository(top)
    return None if os.path.isdir(folder) else _on_its_own(folder)  # noqa: PTH112


def project_of_work(folder: Path, named_folders: Mapping[str, str]) -> ProjectRef | None:
    """For a person's or a coding client's folder, where code that is not in git yet is a project too."""
    if found := detect_project(folder, named_folders):
        return found
    folder, home = Path(os.path.realpath(folder)), Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111
    above = (each for each in (folder, *folder.parents) if len(each.parts) > 1 and not home.is_relative_to(each))
    with_code = [each for each in above if any(os.path.lexists(each / name) for name in _SIGNS_OF_CODE)]
    return _on_its_own(with_code[-1]) if with_code else None


def _repository(top: Path) -> ProjectRef:
    home, own = home_of(top), aliases_at(home_of(top))
    remote = next((each for each in own if each.startswith("remote:") and not each.startswith(LOCAL)), "")
    # A shallow clone's oldest commit is not the project's first.
    is_shallow = os.path.lexists(home / ".git/shallow") or os.path.lexists(home / "shallow")
    root = None if is_shallow else git(top, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    name = remote.rpartition("/")[2] or home.name.removesuffix(".git") or "project"
    return ProjectRef(
        storable(name), tuple(map(storable, (*own, *([f"root:{root}"] if root else []), path_alias(home))))
    )


def _on_its_own(folder: Path) -> ProjectRef:
    name = storable(PureWindowsPath(folder).name[:100]).strip()  # which reads either sort of separator
    return ProjectRef(name, (storable(path_alias(folder))[:500],)) if name else UNPLACED
