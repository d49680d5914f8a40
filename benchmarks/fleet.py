"""The load of many agents on a server, and the check of what it left: in each round one remembers, logs and recalls."""

import statistics
from collections import Counter, defaultdict

FAULTS = ("lost", "doubled", "leaked")
_SHARED_EVERY = 4


class Agent:
    """Says what to send, and keeps the answers. Whoever drives it does the sending."""

    def __init__(self, name):
        self.name, self.acknowledged, self.seconds = name, Counter(), defaultdict(list)
        self.faults = Counter()

    def round(self, number):
        """Yields each operation with its arguments, and is sent the answer as JSON."""
        text = f"Batch {number} of {self.name} was fired at {900 + number} degrees"
        draft = {
            "text": text,
            "key": f"{self.name}-{number}",
            "namespace": None if number % _SHARED_EVERY else "shared",
        }
        (stored,) = yield "remember", {"drafts": [draft]}
        self.faults["doubled"] += stored["action"] != "created"
        (turn,) = yield "log", {"entries": [{"text": f"Firing: {text}", "session": "kiln"}]}
        self.acknowledged.update([stored["memory"]["id"], turn["id"]])
        hits = yield "recall", {"query": f"how hot was batch {number} fired?"}
        self._note_leaks((hit["namespace"], hit["text"]) for hit in hits)

    def audit(self, memory):
        """`memory` is this agent's, through the server."""
        memories, turns = memory.list(), memory.turns(limit=1_000_000)
        self._note_leaks(
            (each.namespace, each.text) for each in [*memories, *turns, *memory.search_log("firing batch")]
        )
        own = [each for each in memories if each.author == self.name]
        # The servers' gate makes memories of the logged turns meanwhile. Each turn holds one claim.
        captures = Counter(each.source for each in own if "captured" in each.data)
        stored = Counter([each.id for each in own if "captured" not in each.data] + [each.id for each in turns])
        return self.faults + Counter(
            acknowledged=self.acknowledged.total(),
            lost=(self.acknowledged - stored).total(),
            doubled=(stored - self.acknowledged).total() + captures.total() - len(captures),
            captured=captures.total(),
        )

    def _note_leaks(self, found):
        self.faults["leaked"] += sum(space != "shared" and f" {self.name} " not in text for space, text in found)


def percentiles(fleet):
    """Of each operation, in milliseconds."""
    found = {}
    for name in fleet[0].seconds:
        cuts = statistics.quantiles([s for each in fleet for s in each.seconds[name]], n=100, method="inclusive")
        found |= {f"{name}, p{each} ms": round(1000 * cuts[each - 1]) for each in (50, 95)}
    return found
