"""Storing, finding, changing and erasing memories."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from engram.api.connection import absolute
from engram.api.mirroring import MirroringMethods
from engram.core.anchors import Verified
from engram.core.checkouts import worktree_of
from engram.core.checks import checked_literal, required_text
from engram.core.errors import Ambiguous, InvalidInput, NotAllowed
from engram.core.kinds import Status
from engram.core.records import Changes, Erased, Hit, Memory, Remembered, Remnant, Turn
from engram.core.requests import Draft, Filters, When, from_mapping, from_mappings
from engram.features.verify import verify
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.features.forgetting import everywhere as forgetting_everywhere
    from engram.features.forgetting import forget, screening
    from engram.features.verify import anchors, verify
    from engram.memories import quotes, remember, update
    from engram.search import lookup as search_lookup
    from engram.search import recall
else:
    screening = LazyModule("engram.features.forgetting.screening")
    forgetting_everywhere = LazyModule("engram.features.forgetting.everywhere")
    search_lookup = LazyModule("engram.search.lookup")
    search_lookup = LazyModule("engram.search.lookup")
    recall = LazyModule("engram.search.recall")
    forget = LazyModule("engram.features.forgetting.forget")
    quotes = LazyModule("engram.memories.quotes")
    remember = LazyModule("engram.memories.remember")
    update = LazyModule("engram.memories.update")
    verify = LazyModule("engram.features.verify.verify")
    anchors = LazyModule("engram.features.verify.anchors")


class MemoryMethods(MirroringMethods):
    def remember(
        self,
        text: str,
        *,
        kind: str | None = None,
        key: str | None = None,
        title: str | None = None,
        why: str | None = None,
        layer: str | None = None,
        scope: str | None = None,
        namespace: str | None = None,
        personal: bool | None = None,
        importance: float | None = None,
        confidence: float | None = None,
        origin: str | None = None,
        source: str | None = None,
        at: When | None = None,
        replaces: str | builtins.list[str] | None = None,
        trigger: str | None = None,
        concerns: str | builtins.list[str] | None = None,
        guard: bool | None = None,
        until: When | None = None,
        data: dict[str, Any] | None = None,
        reconcile: bool = True,
    ) -> Remembered:
        """Store one claim, as a repeat of, an addition to or a change of what is stored, or else as new.

        A `key` that is in use, or `replaces`, always supersedes. With `reconcile=False` nothing else does.
        A `guard` stops the tool calls that go against it. Only the user can set or lift one.
        """
        draft = {name: value for name, value in locals().items() if name not in ("self", "reconcile")}
        return self.remember_many([draft], reconcile=reconcile)[0]

    def remember_many(
        self, items: Iterable[Mapping[str, Any]], *, embed: bool = True, reconcile: bool = True
    ) -> builtins.list[Remembered]:
        """Store all of these or none. With `embed=False` they are found by keyword only, until `index()` runs."""
        results = self._run(remember.remember, from_mappings(Draft, items), embed, reconcile)
        return verify.warned_of_repeats(self._folder, results)

    def recall(
        self,
        /,
        query: str,
        *,
        limit: int | None = None,
        kind: str | None = None,
        type: str | None = None,
        domain: str | None = None,
        since: When | None = None,
        before: When | None = None,
        as_of: When | None = None,
        budget: int | None = None,
        audience: str = "private",
        **filters: Any,
    ) -> builtins.list[Hit]:
        """The memories that answer the query, best first; none if nothing is relevant.

        `limit` is 5 unless given, and at most 500. With `budget`, it returns as many hits as fit that many tokens.
        It takes the filters of `list` too.
        """
        filters.update(kind=kind, type=type, domain=domain, since=since, before=before, as_of=as_of, audience=audience)
        return self._run(recall.recall, query, from_mapping(Filters, filters), limit, budget)

    def search(self, /, query: str, *, limit: int = 20, **filters: Any) -> builtins.list[Hit]:
        """`recall` for someone who is only looking: it counts no memory as used, and never calls the LLM."""
        return self._run(recall.look, query, from_mapping(Filters, filters), limit)

    def forget(self, what: str, *, everywhere: bool = False) -> Erased:
        """Erase the memory with this id, key or exact text, its earlier versions, and its source in the log.

        Returns what was erased, whose `remains` says where the text still stands. With only near matches it erases
        nothing and raises `Ambiguous`, naming them. With `everywhere`, the literal text goes from all that holds it.
        """
        if not isinstance(everywhere, bool):
            raise InvalidInput(f"everywhere cannot be {everywhere!r}. Use True or False.")
        if everywhere:
            checked_literal(required_text(what, "text to forget", self.settings.store.max_text))
        try:
            erased = Erased(self._run(forget.forget, what))
        except Ambiguous as error:
            if not everywhere:
                held = map(_still_held, self._run(forgetting_everywhere.remains, [what]))
                raise Ambiguous(" ".join([str(error), *held]), error.candidates) from None
            erased = Erased()
        texts = forgetting_everywhere.texts_meant(what, erased)
        try:
            erased.blanked = self._run(forgetting_everywhere.erase_text, texts) if everywhere else {}
        finally:
            self._erase_from_mirrors()
        erased.remains = self._remains(texts, erased)
        return erased

    def _remains(self, texts: builtins.list[str], erased: Erased) -> builtins.list[Remnant]:
        return self._run(forgetting_everywhere.remains, [*texts, *forgetting_everywhere.telling_words(erased)])

    def erase_secrets(self) -> int:
        """Erase the secrets that an earlier version stored, from the backups too. Returns how many those are."""
        backups = self._run(screening.erase_secrets)
        self._erase_from_mirrors()
        return backups

    def update(self, name: str, /, **fields: Any) -> Remembered:
        """Make a new version with these fields changed; "" clears one. `scope` moves it. `status` makes no version.

        Fields: text, title, why, kind, layer, scope, personal, importance, confidence, source, trigger, until, data.
        `concerns` names its commands and files. `guard` makes it stop the calls that go against it, or no longer.
        `branch` puts it at that path of the tree, for good; "" hands it back to the sorting.
        """
        return self._run(update.update, name, fields)

    def resolve(self, name: str) -> Memory:
        """Mark a task or blocker as done. It leaves the briefing, and recall still finds it."""
        return self._set_status(name, Status.RESOLVED)

    def archive(self, name: str) -> Memory:
        """Put a memory away: only `status="archived"` finds it."""
        return self._set_status(name, Status.ARCHIVED)

    def reopen(self, name: str) -> Memory:
        """Bring back a resolved or archived memory."""
        return self._set_status(name, Status.OPEN)

    def verify(self, *, folder: str | os.PathLike[str] | None = None) -> Verified:
        """Check this project's memories against the checkout, or the one at `folder`. It flags, and deletes nothing."""
        place = absolute(folder) if folder else self._folder
        checkout = verify.checkout_of(place, self.caller.project, self.settings)
        live = [each for each in self.list(scope="project") if each.status != Status.RESOLVED] if checkout else []
        findings = anchors.inspect(checkout, live) if checkout else []
        there = self.acting_as(replace(self.caller, worktree=worktree_of(checkout.root))) if checkout else self
        return verify.report(checkout, live, findings, there._run(verify.record_findings, findings))

    def get(self, name: str) -> Memory:
        """The memory with this id or key, or `NotFound`."""
        return self._run(search_lookup.get, name)

    def history(self, name: str) -> builtins.list[Memory]:
        """Every version of the memory with this id or key, oldest first."""
        return self._run(search_lookup.history, name)

    def list(self, /, *, limit: int | None = None, **filters: Any) -> builtins.list[Memory]:
        """Current memories, oldest first; with `limit`, the newest that many.

        Filters: kind, type, domain, layer, scope, namespace, status, origin, personal, since, before, as_of, audience.
        """
        return self._run(search_lookup.list_memories, from_mapping(Filters, filters), limit)

    def changes(self, *, after: str | None = None, namespace: str | None = None, limit: int = 100) -> Changes:
        """Who changed which memories, oldest first. `after` is an earlier result's `.cursor`, or "now"."""
        return self._run(search_lookup.changes, after, namespace, limit)

    def quoted_claim(self, /, quote: str, **draft: Any) -> Turn:
        """The recent turn in which the user said what these arguments of `remember` say, or `NotAllowed`."""
        return self._run(quotes.quoted_claim, quote, from_mapping(Draft, draft))

    def quoted_erasure(self, quote: str, name: str) -> Turn:
        """The recent turn in which the user asked to erase this memory, or `NotAllowed`."""
        return self._run(quotes.quoted_erasure, quote, name)

    def _set_status(self, name: str, status: Status) -> Memory:
        result = self.update(name, status=status)
        if result.memory.status is not status:
            raise NotAllowed(" ".join(result.warnings))
        return result.memory


def _still_held(remnant: Remnant) -> str:
    return f"The text itself is in: {remnant.where}. To erase it there, forget it with `--everywhere`."
