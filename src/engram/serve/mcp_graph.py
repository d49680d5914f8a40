"""The parts of the MCP tools that walk and edit the graph, and pass handoffs."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from engram.api import Engram
from engram.domain.errors import InvalidInput, NotFound
from engram.domain.graph import Linked
from engram.domain.handoffs import KEY_PREFIX
from engram.domain.kinds import Kind, Link
from engram.domain.records import Memory, Remembered
from engram.serve.mcp_wording import Notes, section
from engram.text.shape import clip, one_line

_NEIGHBOURS_A_STEP = 8
_MOST_NEIGHBOURS = 30
_PAGE_ITEMS = 10
_TURN_CHARS = 300


@dataclass(frozen=True)
class Graph:
    memory: Engram
    notes: Notes

    def neighbours(self, start: Memory, depth: int) -> list[str]:
        """Without its own earlier versions, which `read` lists apart."""
        found = self.memory.neighbours(start.id, depth=depth, limit=_MOST_NEIGHBOURS * 2)
        lines = [
            f"- {f'[{each.via}] ' * (each.depth > 1)}{each.label}: {self.notes.line(each.memory).removeprefix('- ')}"
            for each in found
            if each.link is not Link.SUPERSEDES
        ]
        return section("Neighbours:", lines[: min(_NEIGHBOURS_A_STEP * depth, _MOST_NEIGHBOURS)])

    def page(self, name: str, audience: str) -> str:
        page = self.memory.entity(name, limit=_PAGE_ITEMS, audience=audience)
        entity = page.entity
        lines = [f"{entity.name} ({', also '.join([entity.category, *entity.aliases])})"]
        for heading, memories in page.sections:
            lines += section(f"{heading}:", map(self.notes.line, memories))
        if isinstance(last := page.last_interaction, Memory):
            lines += ["Last interaction:", self.notes.line(last)]
        elif last:
            said = clip(one_line(f"{last.speaker or last.role}) {last.text}"), _TURN_CHARS)
            lines += ["Last interaction:", f"- ({last.at.astimezone(self.notes.zone):%Y-%m-%d %H:%M}, {said}"]
        return "\n".join(lines)

    def link(self, source: str, edit: str) -> str:
        """`edit` is a type and a target. The type `none` removes the links."""
        link, _, target = edit.strip().partition(" ")
        if not target.strip():
            raise InvalidInput("A link is a type and an id, such as 'depends_on ab12cd'. Give both.")
        if link == "none":
            return "\n".join(f"Unlinked: {_said(each)}" for each in self.memory.unlink(source, target))
        return f"Linked: {_said(self.memory.link(source, target, link))}"

    def save_handoff(self, draft: dict[str, Any]) -> Remembered:
        state = "\n".join([draft["text"], *([f"Why: {draft['why']}"] if "why" in draft else [])])
        return self.memory.handoff(
            state, name=draft.get("key"), replaces=draft.get("replaces"), until=draft.get("until")
        )

    def is_handoff(self, name: str) -> bool:
        for known_as in (name, KEY_PREFIX + name):
            with suppress(NotFound):
                return self.memory.get(known_as).kind is Kind.HANDOFF
        return False

    def pick_up(self, name: str) -> str:
        taken = self.memory.pick_up(name)
        return "\n".join(["Picked up, so it waits no longer:", *self.notes.in_full(taken.memory, taken.text)])


def _said(linked: Linked) -> str:
    return f"[{linked.source.id}] {linked.link} [{linked.target.id}]"
