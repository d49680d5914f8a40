"""The tree, links and entities."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engram.api.connection import Connection
from engram.features.graph.neighbours import Entity, EntityPage, Linked, Neighbour
from engram.features.tree.branches import Tree
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.features.graph import entities, links, neighbours
    from engram.features.tree import branches
else:
    branches = LazyModule("engram.features.tree.branches")
    entities = LazyModule("engram.features.graph.entities")
    neighbours = LazyModule("engram.features.graph.neighbours")
    links = LazyModule("engram.features.graph.links")


class StructureMethods(Connection):
    def tree(self, path: str = "", *, depth: int = 1, status: str | None = None, page: int = 1) -> Tree:
        """A branch by its path or name, by default the top: the branches below it, and a page of its own memories."""
        return self._run(branches.tree, path, depth, status, page)

    def link(self, source: str, target: str, link: str = "relates_to") -> Linked:
        """Say that `source` "relates_to", "depends_on", "contradicts" or is "derived_from" `target`, by id or key."""
        return self._run(links.link, source, target, link)

    def unlink(self, source: str, target: str, link: str | None = None) -> list[Linked]:
        """Remove the links between two memories, or the one of this type."""
        return self._run(links.unlink, source, target, link)

    def neighbours(
        self, name: str, *, link: str | None = None, depth: int = 1, limit: int = 50, audience: str = "private"
    ) -> list[Neighbour]:
        """The memories up to `depth` steps away, nearest first: linked, replaced, or naming the same rare entity."""
        return self._run(neighbours.neighbours, name, link, depth, limit, audience)

    def entities(self, *, category: str | None = None, limit: int = 50, audience: str = "private") -> list[Entity]:
        """The people, repositories, packages, services and files that memories name, the most often named first."""
        return self._run(entities.list_entities, category, limit, audience)

    def entity(self, name: str, *, limit: int = 20, audience: str = "private") -> EntityPage:
        """The page of a person or a thing, by name or alias: preferences, facts, history and the last interaction."""
        return self._run(entities.entity_page, name, limit, audience)

    def alias(self, alias: str, name: str) -> Entity:
        """Make `alias` another name for an entity."""
        self._run(links.add_alias, name, alias)
        return self.entity(alias, limit=0).entity

    def unalias(self, alias: str) -> None:
        self._run(links.remove_alias, alias)
