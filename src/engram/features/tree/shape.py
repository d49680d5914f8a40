"""One scope's tree while it is being sorted. It reads from the store, and changes only its own copy."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engram.core import limits
from engram.core.memory_marks import is_from_file
from engram.db.database import Connection
from engram.db.journal import Effects
from engram.features.tree import names as tree_names
from engram.features.tree import rows, subjects
from engram.features.tree.changes import UNNAMED, grow
from engram.features.tree.headings import Heading, Titles, terms_of
from engram.features.tree.names import SORTED, Leaf
from engram.features.tree.rows import EDITION, TOP, Forest, Node, Place
from engram.features.tree.subjects import SMALLEST, Subject
from engram.language.encoder import Floats
from engram.language.words import content_terms

_FEW = 8  # so many memories need no tree
_FLAT = 12  # nor do so many in a branch need its further headings
_LARGEST = 40  # a branch with more memories of its own is split by subject
_FURTHER_DOWN = 3  # the fewest memories that a heading below the top gets a branch for
_TRIED_AGAIN = 500  # of the memories that fitted no branch before, the newest
_FAN_OUT = 40  # the most branches that the sorting makes under one,
_MOST_HEADINGS = 200  # unless memories with headings would be left in none


class Step(NamedTuple):
    """What becomes one entry of the journal."""

    action: str
    reason: str
    effects: Effects


class Shaper:
    def __init__(self, db: Connection, namespace: str, project: str, space: str) -> None:
        self._db, self._space = db, space
        self.stored = rows.of_scope(db, namespace, project)
        self.forest = Forest(map(replace, self.stored))
        self.root = next(iter(self.forest.children(TOP)), None) or self.forest.add(rows.new_node(namespace, project))
        self.epoch = epoch_of(db, namespace)
        self.counts: dict[str, int] = {}
        self.texts: dict[str, list[str]] = {}
        """What each changed branch without branches says, the most important first."""
        self.steps: list[Step] = []
        self.moved: dict[str, Place] = {}
        self.retired: list[Node] = []
        self.places: dict[str, Place] = {}
        self._effects = Effects()
        self._members: dict[str, dict[str, Leaf]] = {}
        self._fresh: set[str] = set()
        """The memories that are being sorted for the first time, or anew."""
        self.sums: dict[str, Floats] = {}
        """For each branch, the sum of its own members' vectors."""
        if self.root.space == space:
            found = rows.centres(db, namespace, project)
            self.sums = {id_: np.frombuffer(stored, np.float32) for id_, stored in found.items()}
        if self.root.space != space or self.root.named_at != EDITION:
            self.root.space, self.root.revision = space, 0
            for node in self.forest.nodes.values():
                node.changed = 1

    def shape(self, touched: list[Leaf], current: set[str]) -> None:
        """`touched` are the memories that changed since the last time, and `current` the ids of those to be sorted."""
        self.places = rows.places(self._db, [leaf.memory.id for leaf in touched])
        for place in self.places.values():
            if node := self.forest.nodes.get(place.branch):
                node.changed = 1
        self._take_in([leaf for leaf in touched if leaf.memory.id in current], _under_new_headings(touched))
        is_outdated, self.root.named_at = self.root.named_at != EDITION, EDITION
        for node in list(self.forest.below(self.root))[1:]:
            if node.id in self.forest.nodes and not node.by_hand and (is_outdated or node.name.startswith(UNNAMED)):
                self._dissolve(node)
        self._measure()
        made = self._arrange(self.root, self._centres())
        placed = len(self._fresh)
        self._record("sorted", f"{_count(placed, 'memory', 'memories')} placed, {_count(made, 'branch')} made")
        self._measure()
        merged = sum(self._merge(node) for node in self._changed()[::-1])
        self._record("merged branches", f"{_count(merged, 'branch')} had become too small")
        self._measure()
        self.counts = {"memories sorted": placed, "branches made": made, "branches merged": merged}
        for node in self._changed():
            self._describe(node)
        for node in self.forest.nodes.values():
            node.total = self.forest.total(node)

    def members(self, node: Node) -> dict[str, Leaf]:
        if node.id not in self._members:
            found = tree_names.load(self._db, rows.hanging_in([node.id]).also(SORTED), self._space)
            self.places = rows.places(self._db, [leaf.memory.id for leaf in found]) | self.places
            self._members[node.id] = {leaf.memory.id: leaf for leaf in found}
        return self._members[node.id]

    def _changed(self) -> list[Node]:
        return [node for node in self.forest.below(self.root) if node.changed]

    def _describe(self, node: Node) -> None:
        node.summary = ""
        if node is not self.root and not self.forest.children(node.id):
            trusted = [leaf for leaf in self.members(node).values() if leaf.is_trusted]
            trusted.sort(key=lambda leaf: -leaf.memory.importance)
            said = content_terms(" ".join(self.forest.names(node.id)))
            node.summary = tree_names.summary_for([leaf.phrases for leaf in trusted], said)
            self.texts[node.id] = [leaf.memory.text for leaf in trusted]

    def _measure(self) -> None:
        for node in self._changed():
            trusted = [leaf for leaf in self.members(node).values() if leaf.is_trusted]
            node.size = len(trusted)
            self.sums.pop(node.id, None)
            if vectors := [leaf.vector for leaf in trusted if leaf.vector is not None]:
                self.sums[node.id] = np.sum(vectors, axis=0)

    def _centres(self) -> dict[str, Floats]:
        """The mean vector of each branch with those below. The broader its subject, the shorter that is."""
        sums = {id_: total for id_, total in self.sums.items() if id_ in self.forest.nodes}
        for node in list(self.forest.below(self.root))[:0:-1]:
            if node.id in sums:
                sums[node.parent] = sums.get(node.parent, 0) + sums[node.id]
        return {id_: total / max(self.forest.total(self.forest.nodes[id_]), 1) for id_, total in sums.items()}

    def _take_in(self, touched: list[Leaf], moved_in_file: set[str]) -> None:
        """What needs a place starts at the top."""
        for leaf in touched:
            place = self.places.get(leaf.memory.id, Place(TOP))
            if place.branch in self.forest.nodes and (place.by_hand or leaf.memory.id not in moved_in_file):
                continue
            if place.by_hand and (elsewhere := rows.lineage(self._db, place.branch)[1:]):
                self._move(leaf, grow(self.forest, self.root, [each.name for each in elsewhere]), place.by_hand)
            else:
                self._move(leaf, self.root)
            self._fresh.add(leaf.memory.id)

    def _dissolve(self, node: Node) -> None:
        """Its memories go up to be sorted anew. What someone placed stays, with the branches above it."""
        parent = self.forest.nodes[node.parent]
        for child in self.forest.children(node.id):
            if not child.by_hand:
                self._dissolve(child)
        for leaf in self._free(node):
            self._move(leaf, parent)
            self._fresh.add(leaf.memory.id)
        if not self.members(node) and not self.forest.children(node.id):
            self._retire(node)

    def _free(self, node: Node) -> list[Leaf]:
        return [leaf for id_, leaf in self.members(node).items() if not self.places[id_].by_hand]

    def _loose(self, node: Node) -> list[Leaf]:
        """Those of its own memories that may move down."""
        free = self._free(node)
        waiting = [] if self._is_held(node) else [leaf for leaf in free if leaf.memory.id not in self._fresh]
        return [*waiting[-_TRIED_AGAIN:], *(leaf for leaf in free if leaf.memory.id in self._fresh)]

    def _is_held(self, node: Node) -> bool:
        return len(self.members(node)) <= 2 * node.held_at

    def _arrange(self, node: Node, centres: dict[str, Floats]) -> int:
        """Moves memories down, by their headings and then by their subjects. Returns how many branches it made."""
        before = len(self.forest.children(node.id))
        if node.changed and len(self.forest.above(node.id)) <= limits.BRANCH_LEVELS:
            self._by_headings(node, all_or_large=True)
            self._by_subjects(node, centres)
            self._by_headings(node, all_or_large=False)
        children = self.forest.children(node.id)
        return len(children) - before + sum(self._arrange(child, centres) for child in children)

    @cached_property
    def _titles(self) -> Titles:
        return Titles(self._db, self.root.namespace, self.root.project)

    def _headings(self, leaf: Leaf) -> list[Heading]:
        return self._titles.headings(leaf.memory.context) if leaf.memory.context else []

    def _sections(self, node: Node, leaves: list[Leaf]) -> dict[Heading, list[int]]:
        """The trusted ones' rows by their next heading below this branch, the largest section first."""
        above = [terms_of(name) for name in self.forest.names(node.id)]
        said, first, found = frozenset[str]().union(*above), dict[frozenset[str], Heading](), defaultdict(list)
        for row, leaf in enumerate(leaves):
            chain = self._headings(leaf) if leaf.is_trusted else []
            passed = max((at + 1 for at, each in enumerate(chain) if each.terms in above), default=0)
            if heading := next((each for each in chain[passed:] if not each.terms <= said), None):
                found[first.setdefault(heading.terms, heading)].append(row)
        return dict(sorted(found.items(), key=lambda each: -len(each[1])))

    def _by_headings(self, node: Node, *, all_or_large: bool) -> None:
        """Where there are more headings than fit side by side, the small ones first wait to be grouped by subject."""
        self._follow_headings(node)
        loose, is_top = self._loose(node), node is self.root
        if not is_top and len(loose) <= _FLAT and not self.forest.children(node.id):
            return
        least = SMALLEST if is_top else _FURTHER_DOWN
        sections = {each: len(some) for each, some in self._sections(node, loose).items() if len(some) >= least}
        if all_or_large and len(sections) > self._room(node, _FAN_OUT):
            sections = {each: size for each, size in sections.items() if size * _FAN_OUT > 2 * len(loose)}
        for heading in list(sections)[: self._room(node, _MOST_HEADINGS)]:
            self._add(node, heading.name)
        self._follow_headings(node)

    def _follow_headings(self, node: Node) -> None:
        """The innermost heading that has a branch here decides, so that a subject has one place."""
        children = {terms_of(each.name): each for each in self.forest.children(node.id)}
        for leaf in self._loose(node) if children else ():
            if fitting := [children[each.terms] for each in self._headings(leaf) if each.terms in children]:
                self._move(leaf, fitting[-1])

    def _by_subjects(self, node: Node, centres: dict[str, Floats]) -> None:
        loose, near = self._loose(node), self.forest.children(node.id)
        further = [each for child in near for each in self.forest.children(child.id)]
        children = {each.name: each for each in [*(further if len(further) <= _FAN_OUT else ()), *near]}
        trusted = [leaf for leaf in loose if leaf.is_trusted]
        present = [Subject(name, centres.get(each.id, self._mean(each))) for name, each in children.items()]
        usual, new = centres.get(node.id, self._mean(node)), []
        if self._needs_subjects(node, trusted):
            around = [each.name for above in self.forest.above(node.id) for each in self.forest.children(above.id)]
            # A part of the fan-out is kept for subjects that come later.
            new = subjects.choose(trusted, present, usual, around, (self._room(node, _FAN_OUT) * 3 + 3) // 4)
        if loose and (present or new):
            together = [some for some in self._sections(node, loose).values() if len(some) > 1]
            for name, group in subjects.assign(loose, present, new, usual, together).items():
                child = children.get(name) or self._add(node, name)
                for leaf in group:
                    self._move(leaf, child)

    def _needs_subjects(self, node: Node, loose: list[Leaf]) -> bool:
        if len(loose) < SMALLEST or self._is_held(node):
            return False
        if node is not self.root:
            return len(loose) > _LARGEST
        return self.forest.total(node) > _FEW or any(is_from_file(leaf.memory) for leaf in loose)

    def _mean(self, node: Node) -> Floats | None:
        """Of a branch that was only just made."""
        members = self._members.get(node.id, {}).values()
        vectors = [leaf.vector for leaf in members if leaf.is_trusted and leaf.vector is not None]
        return np.mean(vectors, axis=0) if vectors else None

    def _room(self, node: Node, most: int) -> int:
        return max(most - sum(not each.by_hand for each in self.forest.children(node.id)), 0)

    def _merge(self, node: Node) -> bool:
        """A branch goes when few are left in it, or none that its name leads to."""
        if node is self.root or self.forest.children(node.id):
            return False
        members, terms = list(self.members(node).values()), terms_of(node.name)
        trusted = [leaf for leaf in members if leaf.is_trusted]
        if members and (node.by_hand or node.held_at):
            return False
        is_heading = any(each.terms == terms for leaf in trusted for each in self._headings(leaf))
        if len(trusted) >= SMALLEST and (is_heading or subjects.saying(trusted, [node.name]).any()):
            return False
        for leaf in members:
            self._move(leaf, self.forest.nodes[node.parent])
        self._retire(node)
        return True

    def _add(self, parent: Node, name: str) -> Node:
        node = self.forest.add(rows.new_node(parent.namespace, parent.project, parent.id, name))
        self._members[node.id] = {}
        self._effects.grafted[node.id] = (None, parent.id)
        return node

    def _retire(self, node: Node) -> None:
        self._note(node, None)
        self.forest.remove(node)
        self.forest.nodes[node.parent].changed = 1
        self.retired.append(replace(node, retired=1, summary=""))

    def _note(self, node: Node, parent: str | None) -> None:
        self._effects.grafted[node.id] = (self._effects.grafted.get(node.id, (node.parent,))[0], parent)

    def _move(self, leaf: Leaf, node: Node, by_hand: int = 0) -> None:
        id_, after = leaf.memory.id, Place(node.id, by_hand)
        before = self.places.get(id_, Place(TOP))
        self._members.get(before.branch, {}).pop(id_, None)
        self.members(node)[id_] = leaf
        self._effects.placed[id_] = (self._effects.placed.get(id_, (before,))[0], after)
        self.places[id_] = self.moved[id_] = after
        node.changed = 1

    def _record(self, action: str, reason: str) -> None:
        # In a store too small for branches there is nothing to tell.
        if self._effects.grafted or any(after[0] != self.root.id for _, after in self._effects.placed.values()):
            self.steps.append(Step(action, reason, self._effects))
        self._effects = Effects()


def epoch_of(db: Connection, namespace: str) -> str:
    """It changes whenever something is erased."""
    return str(db.value("SELECT epoch FROM namespaces WHERE name = ?", [namespace]))


def _under_new_headings(touched: list[Leaf]) -> set[str]:
    """The versions that have taken over a place which was chosen for other headings."""
    by_id, found = {leaf.memory.id: leaf.memory for leaf in touched}, set[str]()
    for old in by_id.values():  # the older ones come first
        new = by_id.get(old.superseded_by or "")
        if new and (old.id in found or (new.context != old.context and is_from_file(new))):
            found.add(new.id)
    return found


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or one + ('es' if one.endswith('h') else 's')}"
