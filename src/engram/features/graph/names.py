"""Which names stand for the same entity. That depends on what the reader may see, so it is worked out, not stored."""

from functools import cached_property

from engram.db import entities
from engram.db.database import Connection
from engram.db.entities import Named
from engram.db.view import View, Where

EVERYWHERE = 12  # an entity in more memories than this relates nothing,
EVERYWHERE_SHARE = 0.3  # nor does one in more than this share of them


def most_holders(memories: int) -> int:
    """In a store of this size, the most memories that may name an entity for it to relate them."""
    return min(EVERYWHERE, max(2, int(EVERYWHERE_SHARE * memories)))


class Naming:
    """For one transaction, and the memories in `among`."""

    def __init__(self, db: Connection, view: View, among: Where) -> None:
        self._db, self._view, self._among = db, view, among
        self._full_names: dict[str, str | None] = {}

    @cached_property
    def given(self) -> dict[str, tuple[str, str]]:
        return entities.aliases(self._db, self._view)

    def main_key(self, key: str) -> str:
        """An alias leads to its entity, and a short name to the only full name that it could be short for."""
        if key not in self.given:
            key = self._full_name(key) or key
        return self.given[key][1] if key in self.given else key

    def keys_of(self, mention: Named) -> set[str]:
        """Every key that stands for the entity mentioned."""
        main = self.main_key(mention.key)
        keys = {main, mention.key, *(alias for alias, (_, entity) in self.given.items() if entity == main)}
        if mention.short and self.main_key(mention.short) == main:
            keys.add(mention.short)
        return keys

    def sharing(self, mention: Named, most: int) -> set[int]:
        """The memories that name the same entity; none if more than `most` do, since that relates nothing."""
        found = entities.holders(self._db, self._view, self._among, self.keys_of(mention), most + 1)
        return found if len(found) <= most else set()

    def _full_name(self, short: str) -> str | None:
        if short not in self._full_names:
            self._full_names[short] = entities.only_full_name(self._db, self._view, self._among, short)
        return self._full_names[short]
