"""What `Engram` does with the checkout at hand, on the client's side whatever the store."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engram.domain.anchors import Checked, Finding, Verified
from engram.domain.caller import ProjectRef
from engram.domain.checkouts import top_of
from engram.domain.kinds import Action, Origin
from engram.domain.records import Memory, Remembered
from engram.domain.settings import Settings
from engram.repo.checkout import Checkout, root_of
from engram.repo.project import detect_project
from engram.repo.repeats import Documents


def checkout_of(folder: Path | None, project: ProjectRef | None, settings: Settings) -> Checkout | None:
    """None unless the folder is in a checkout of this project: another's says nothing about its memories."""
    if not (folder and project and root_of(folder) and (root := top_of(Path(os.path.realpath(folder))))):
        return None
    found = detect_project(folder.absolute(), settings.user.projects)
    in_common = set(found.aliases) & set(project.aliases) if found else set()
    is_same = found and (found.name == project.name or any(not each.startswith("root:") for each in in_common))
    return Checkout(root, settings.verify) if is_same else None


def report(
    checkout: Checkout | None, memories: Sequence[Memory], findings: Sequence[Finding], changed: Sequence[Memory]
) -> Verified:
    now = {memory.id: replace(memory, notes=()) for memory in (*memories, *changed)}
    return Verified(
        checkout=str(checkout.root) if checkout else None,
        default_branch=checkout.default_branch if checkout else None,
        checked=[Checked(now[finding.id], finding.marks) for finding in findings if finding.marks],
        changed=list(changed),
        complete=not (checkout and checkout.failures),
    )


def warned_of_repeats(folder: Path | None, results: list[Remembered]) -> list[Remembered]:
    if not (folder and (root := root_of(folder))):
        return results
    documents = Documents(root)
    return [_warned(documents, result) for result in results]


def _warned(documents: Documents, result: Remembered) -> Remembered:
    memory = result.memory
    # A reason or an end is something that the file does not say.
    is_bare = memory.project and not memory.why and not memory.until and memory.origin is not Origin.IMPORT
    if not (is_bare and result.action is Action.CREATED and (file := documents.saying(memory.text))):
        return result
    warning = f"{file} says this already. A copy can go out of date: keep it only if it adds something, such as why."
    return replace(result, warnings=[*result.warnings, warning])
