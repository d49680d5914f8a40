"""Telling one checkout of a project from another, without running git."""

import hashlib
import os
import platform
from pathlib import Path


def worktree_of(folder: str | os.PathLike[str]) -> str | None:
    """The top folder's name and a hash of where it is, as NAME@HASH. Outside git, the folder stands for itself."""
    try:
        start = Path(os.path.realpath(folder))
    except (OSError, ValueError):
        return None
    top = next((each for each in (start, *start.parents) if os.path.lexists(each / ".git")), start)
    place = hashlib.blake2b(os.fsencode(f"{platform.node()}:{top}"), digest_size=5).hexdigest()
    return f"{os.fsencode(top.name).decode(errors='replace')[:60]}@{place}"
