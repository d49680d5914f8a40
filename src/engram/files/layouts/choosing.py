"""The files of each layout."""

from engram.domain.exports import Format
from engram.domain.records import Memory
from engram.domain.times import zone_named
from engram.files.layouts.dot_memory import GUIDE, memory_files
from engram.files.layouts.note_folder import note_files
from engram.files.layouts.openclaw import workspace_files
from engram.files.layouts.skill_folders import skill_files


def files_of(layout: Format, memories: list[Memory], timezone: str) -> dict[str, str]:
    match layout:
        case Format.MEMORY:
            return {"README.md": GUIDE} | memory_files(memories)
        case Format.OPENCLAW:
            return workspace_files(memories, zone_named(timezone))
        case Format.SKILLS:
            return skill_files(memories)
    return note_files(memories)
