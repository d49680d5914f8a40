"""One scope's tree while it is being sorted. It reads from the store, and changes only its own copy."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engram.db.database import Connection
from engram.db.journal import Effects
from engram.features.tree import names as tree_names
from engram.features.tree import rows
from engram.features.tree.changes import UNNAMED, grow
from engram.features.tree.names import SORTED, WORDS, Leaf, unit
from engram.features.tree.rows import TOP, Forest, Node, Place
from engram.language.encoder import Floats
from engram.language.words import content_terms

_NAMING_SAMPLE = 600
_OUTGROWN = 3
_OF_TYPICAL = 0.5
"""A broad branch takes whatever is at least this share as like it as its typical member."""
_LARGEST = 24  # a branch with more memories of its own is split
_SMALLEST = 3  # a branch with fewer is merged into its neighbours
_FAN_OUT = 15  # the most branches that the sorting makes under one
_MIN_COSINE = 0.35  # a memory that is less like every branch stays above them
_MIN_SHARED = 0.12  # the same when memories are sorted by their words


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
        self.sums: dict[str, Floats] = {}
        """For each branch, the sum of its own members' vectors."""
        if self.root.space == space:
            found = rows.centres(db, namespace, project)
            self.sums = {id_: np.frombuffer(stored, np.float32) for id_, stored in found.items()}
        else:
            self.root.space, self.root.revision = space, 0
            for node in self.forest.nodes.values():
                node.changed = 1

    def shape(self, touched: list[Leaf], current: set[str]) -> None:
        """`touched` are the memories that changed since the last time, and `current` the ids of those to be sorted."""
        self.places = rows.places(self._db, [leaf.memory.id for leaf in touched])
        for place in self.places.values():
            if node := self.forest.nodes.get(place.branch):
                node.changed = 1
        self._measure()
        sorted_ = self._sort([leaf for leaf in touched if leaf.memory.id in current])
        split = sum(self._split(node) for node in self._changed())
        self._record("sorted", f"{_count(sorted_, 'memory', 'memories')} placed, {_count(split, 'branch')} made")
        self._measure()
        merged = sum(self._merge(node) for node in self._changed()[::-1])
        self._record("merged branches", f"{_count(merged, 'branch')} had become too small")
        self._measure()
        renamed = sum(self._rename(node) for node in list(self.forest.below(self.root))[1:])
        self._record("renamed branches", f"{_count(renamed, 'name')} no longer fitted")
        self.counts = {"memories sorted": sorted_, "branches made": split, "branches merged": merged}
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

    def _sort(self, touched: list[Leaf]) -> int:
        centres, count = self._centres(), 0
        for leaf in touched:
            place = self.places.get(leaf.memory.id, Place(TOP))
            if place.branch in self.forest.nodes:
                continue
            if place.by_hand and (elsewhere := rows.lineage(self._db, place.branch)[1:]):
                names = [each.name for each in elsewhere]
                self._move(leaf, grow(self.forest, self.root, names), place.by_hand)
            elif leaf.vector is not None:
                self._move(leaf, self._nearest(leaf.vector, self.root, centres))
            else:
                continue
            count += 1
        return count

    def _nearest(self, vector: Floats, node: Node, centres: dict[str, Floats]) -> Node:
        """What is like no branch stays above them, where more of its sort can become a new one."""
        children = [each for each in self.forest.children(node.id) if each.id in centres]
        if not children:
            return node
        best = max(children, key=lambda each: float(unit(centres[each.id]) @ vector))
        least = _MIN_SHARED if self._space == WORDS else _MIN_COSINE
        least = min(least, _OF_TYPICAL * float(np.linalg.norm(centres[best.id])))
        if unit(centres[best.id]) @ vector < least and self._room(node) > 0:
            return node
        return self._nearest(vector, best, centres)

    def _room(self, node: Node) -> int:
        return _FAN_OUT - sum(not each.by_hand for each in self.forest.children(node.id))

    def _split(self, node: Node) -> int:
        """Returns how many branches it made."""
        members = self.members(node).values()
        free = [leaf for leaf in members if leaf.vector is not None and not self.places[leaf.memory.id].by_hand]
        trusted = [leaf for leaf in free if leaf.is_trusted]
        if len(trusted) <= max(_LARGEST, 2 * node.held_at):
            return 0
        # A part of the fan-out is kept for subjects that come later.
        count = min(math.ceil(len(trusted) / (_LARGEST * 0.4)), _FAN_OUT * 2 // 3, self._room(node))
        groups = [each for each in tree_names.cluster(trusted, max(count, 2))[:count] if len(each) >= _SMALLEST]
        around = tree_names.shares([leaf.phrases for leaf in _sample(trusted)])
        made = []
        for group in groups:
            if len(group) < len(trusted) and (name := self._name(node, _sample(group), around)):
                child = self._add(node, name, len(group))
                made.append(child)
                for leaf in group:
                    self._move(leaf, child)
        if made:
            self._sink(node, free, made)
        else:
            node.held_at = len(trusted)
        return len(made) + sum(self._split(child) for child in made)

    def _sink(self, node: Node, free: list[Leaf], made: list[Node]) -> None:
        """What a split left over follows the new branch that it is like, if any."""
        vectors = {each.id: [leaf.vector for leaf in self.members(each).values()] for each in made}
        centres = {id_: np.array(some).mean(axis=0) for id_, some in vectors.items()}
        for leaf in free:
            if leaf.vector is not None and leaf.memory.id in self.members(node):
                self._move(leaf, self._nearest(leaf.vector, node, centres))

    def _name(self, parent: Node, group: list[Leaf], around: dict[tree_names.Terms, float], own: str = "") -> str:
        siblings = [each.name for each in self.forest.children(parent.id) if each.id != own]
        phrases, above = [leaf.phrases for leaf in group], self.forest.names(parent.id)
        leading = [name.partition(tree_names.AND)[0] for name in siblings]
        name = tree_names.name_for(phrases, around, content_terms(" ".join([*above, *leading])))
        return "" if name.casefold() in {each.casefold() for each in siblings} else name

    def _merge(self, node: Node) -> bool:
        if node is self.root or self.forest.children(node.id):
            return False
        members = list(self.members(node).values())
        if members and (node.by_hand or node.held_at or node.size >= _SMALLEST):
            return False
        parent, centres = self.forest.nodes[node.parent], self._centres()
        self._retire(node)
        for leaf in members:
            self._move(leaf, parent if leaf.vector is None else self._nearest(leaf.vector, parent, centres))
        return True

    def _rename(self, node: Node) -> bool:
        """A name stays unless the memories have stopped using its words, or have far outgrown it."""
        total, parent = self.forest.total(node), self.forest.nodes[node.parent]
        is_outgrown = total > _OUTGROWN * node.named_at
        if node.by_hand or not (is_outgrown or (node.changed and not self.forest.children(node.id))):
            return False
        group, terms = self._sample_below(node), content_terms(node.name)
        if not is_outgrown and _coverage(group, terms):
            return False
        node.named_at = total
        around = tree_names.shares([leaf.phrases for leaf in self._sample_below(parent)])
        name = self._name(parent, group, around, node.id)
        fit = 0 if node.name.startswith(UNNAMED) else _coverage(group, terms)
        if not name or _coverage(group, content_terms(name)) <= 2 * fit:
            return False
        successor = self._add(parent, name, total)
        for leaf in list(self.members(node).values()):
            self._move(leaf, successor, self.places[leaf.memory.id].by_hand)
        for child in self.forest.children(node.id):
            self.forest.remove(child)
            self._note(child, successor.id)
            child.parent = successor.id
            self.forest.add(child)
        self._retire(node)
        self._measure()
        return True

    def _sample_below(self, node: Node) -> list[Leaf]:
        below = list(self.forest.below(node))
        some = below[:: math.ceil(len(below) * _LARGEST / 2 / _NAMING_SAMPLE)]
        return [leaf for each in some for leaf in self.members(each).values() if leaf.is_trusted]

    def _add(self, parent: Node, name: str, size: int) -> Node:
        node = self.forest.add(rows.new_node(parent.namespace, parent.project, parent.id, name))
        node.named_at, self._members[node.id] = size, {}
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


def _sample(group: list[Leaf]) -> list[Leaf]:
    return group[:: math.ceil(len(group) / _NAMING_SAMPLE)]


def _coverage(group: list[Leaf], terms: set[str]) -> int:
    return sum(any((term,) in leaf.phrases for term in terms) for leaf in group)


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or one + ('es' if one.endswith('h') else 's')}"
