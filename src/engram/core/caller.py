"""Who is asking, and from where. Every request carries one of these."""

import re
from dataclasses import dataclass

from engram.core.errors import InvalidInput, NotAllowed
from engram.core.kinds import Origin

SHARED = "shared"
_NAME = re.compile(r"\w[\w.@:+ -]{0,99}")


@dataclass(frozen=True)
class ProjectRef:
    """How a client knows its project; the store turns this into a project id."""

    name: str
    aliases: tuple[str, ...] = ()
    """`remote:`, `birth:`, `root:` and `path:` identities, strongest first. Empty for a project named by hand."""


@dataclass(frozen=True, kw_only=True)
class Caller:
    agent: str
    project: ProjectRef | None = None
    worktree: str | None = None
    """Which checkout or folder the client works in. It decides whose handoff a briefing shows."""
    timezone: str = "UTC"
    trust: Origin = Origin.USER
    """The highest origin that this way in may claim."""
    reads: frozenset[str] | None = None
    writes: frozenset[str] | None = None
    """The shared namespaces that a token grants. None grants all, as holding the store itself does."""

    @property
    def holds_store(self) -> bool:
        return self.reads is None and self.writes is None

    @property
    def who(self) -> str:
        """How a reason in the journal begins. Its actor is the same for the user and for their agent."""
        return "the user" if self.trust is Origin.USER else "an agent"

    def require_store(self, action: str) -> None:
        if not self.holds_store or self.trust is not Origin.USER:
            raise NotAllowed(f"{action} concerns every agent, so no token allows it. Run it where the store is.")

    def may_read(self, namespace: str) -> bool:
        return self._granted(namespace, self.reads)

    def may_write(self, namespace: str) -> bool:
        return self._granted(namespace, self.writes)

    def _granted(self, namespace: str, grants: frozenset[str] | None) -> bool:
        return namespace == self.agent or (is_shared(namespace) and (grants is None or namespace in grants))

    def writable(self, namespace: str | None) -> str:
        """The namespace that a write goes to, if the caller may write there."""
        if namespace is None or namespace == self.agent:
            return self.agent
        if not isinstance(namespace, str) or not is_shared(namespace):
            raise NotAllowed(f"Cannot write to namespace {namespace!r}. Use {self.agent!r}, 'shared' or 'shared/NAME'.")
        if not self.may_write(namespace):
            raise NotAllowed(f"This token may not write to {namespace!r}. Ask for one made with --write {namespace}.")
        return namespace


def is_shared(namespace: str) -> bool:
    head, slash, name = namespace.partition("/")
    return head == SHARED and (not slash or _NAME.fullmatch(name) is not None)


def checked_agent(agent: str) -> str:
    if not isinstance(agent, str) or agent == SHARED or not _NAME.fullmatch(agent):
        raise InvalidInput(f"{agent!r} cannot name an agent. Use up to 100 letters, digits and .-_@, and not 'shared'.")
    return agent
