"""An invented year of work on one project: what is said each day, and what is true at its end."""

import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import product

CORRECTIONS = {
    "force-push": "No, never force-push to a shared branch. It wiped out a colleague's commits once.",
    "emoji": "Stop putting emoji in commit messages, I don't want them there.",
    "mock": "Don't mock the database in integration tests. We got burned when mocks hid a broken migration.",
    "changelog": "From now on, always add a changelog entry before you open a pull request.",
    "UTC": "That's wrong. Always store timestamps in UTC, never in local time.",
    "dependency": "Please never add a dependency without asking me first.",
}
"""By a word that a briefing which holds the correction must have. Each is said once, in the first days."""

_AREAS = [
    "billing",
    "search",
    "upload",
    "ledger",
    "catalog",
    "invoice",
    "routing",
    "payroll",
    "courier",
    "tenant",
    "refund",
    "audit",
]
_PARTS = [
    "gateway",
    "worker",
    "scheduler",
    "exporter",
    "dashboard",
    "importer",
    "indexer",
    "notifier",
    "archiver",
    "resolver",
]
_CHOICES = [
    ("cache its results in", ["Redis", "Memcached", "SQLite"], "reads outnumber writes"),
    ("send its metrics to", ["Prometheus", "StatsD", "Graphite"], "the on-call team watches that"),
    ("queue its work through", ["RabbitMQ", "Kafka", "NATS"], "bursts were timing out"),
    ("serialise payloads as", ["Protobuf", "Avro", "MessagePack"], "the messages grew too large"),
    ("keep its feature flags in", ["Consul", "etcd", "Unleash"], "redeploying to flip one was slow"),
    ("write its reports as", ["Parquet", "CSV", "PDF"], "finance asked for it"),
]
_ASKS = [
    "Can you look at why {file} fails on line {n}?",
    "Run the tests for the {service} again",
    "rename that variable in {file} and show me the diff",
    "What does the function at line {n} of {file} return?",
    "open {file}",
    "ok thanks",
    "yes, go ahead",
    "looks good, continue",
]
_REPLIES = [
    "Let me read {file} first.",
    "I'll run the tests for the {service} now.",
    "Done. I changed {n} lines in {file}.",
    "All {n} tests pass.",
    "The function at line {n} returns a list of rows for the {service}.",
]
_TOOLS = [
    "Read {file} ({n} lines)",
    "Bash: pytest tests/{area} -q: {n} passed",
    "Edit {file}",
    "Grep {area}: {n} matches",
]
_SESSIONS = 2


def question_about(service: str) -> str:
    return f"Which port does the {service} listen on?"


@dataclass
class Day:
    sessions: dict[str, list[dict]]
    """Arguments of `log`."""
    notes: list[dict]
    """Arguments of `remember`: what the user asks outright to have kept."""
    question: str
    """What the agent recalls."""


@dataclass
class Script:
    """Half of the ports are told with `remember`, and half only in conversation."""

    seed: int
    facts: int
    ports: dict[str, int] = field(default_factory=dict)
    decisions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._random = random.Random(self.seed)
        self._services = self._shuffled([f"{area} {part}" for area, part in product(_AREAS, _PARTS)])
        self._undecided = self._shuffled(list(product(self._services, _CHOICES)))
        self._free_ports = self._shuffled(list(range(3000, 9999)))
        self._unsaid = list(CORRECTIONS.values())
        self.noted, self.mentioned = (self._services[start : self.facts : 2] for start in (0, 1))

    def day(self, morning: datetime, turns: int) -> Day:
        said, notes = [self._unsaid.pop() for _ in self._unsaid[:2]], [self._freeze(morning)]
        service = self._random.choice(self._services[: self.facts])
        if service in self.noted:
            notes.append({"text": self._port(service)})
        else:
            said.append(f"Remember that t{self._port(service)[1:]}.")
        if self._undecided:
            said.append(self._decision())
        sessions = {}
        for number in range(_SESSIONS):
            name, start = f"{morning:%m%d}-{number}", morning + timedelta(hours=4 * number)
            sessions[name] = self._session(name, start, turns // _SESSIONS, said[number::_SESSIONS])
        return Day(sessions, notes, question_about(self._random.choice(list(self.ports))))

    def _port(self, service: str) -> str:
        """New, repeated or changed."""
        is_changed = service in self.ports and self._random.random() < 0.6
        if is_changed or service not in self.ports:
            self.ports[service] = self._free_ports.pop()
        return f"The {service} {'now ' * is_changed}listens on port {self.ports[service]}"

    def _decision(self) -> str:
        service, (what, options, why) = self._undecided.pop()
        self.decisions.append(
            f"We decided that the {service} will {what} {self._random.choice(options)}, because {why}."
        )
        return self.decisions[-1]

    def _freeze(self, morning: datetime) -> dict:
        text = f"Hold the {morning:%B %d} release of the {self._random.choice(self._services)} for sign-off"
        return {"text": text, "kind": "task", "until": f"{morning + timedelta(days=5):%Y-%m-%d}", "reconcile": False}

    def _session(self, name: str, start: datetime, count: int, said: list[str]) -> list[dict]:
        service, pick = self._random.choice(self._services), self._random.choice
        area, part = service.split()
        rounds = [[("user", text), ("assistant", "Understood.")] for text in said]
        while sum(map(len, rounds)) < count:
            words = {
                "service": service,
                "area": area,
                "file": f"src/{area}/{part}.py",
                "n": self._random.randint(2, 900),
            }
            lines = [("user", pick(_ASKS)), ("tool", pick(_TOOLS)), ("assistant", pick(_REPLIES))]
            rounds.append([(role, text.format(**words)) for role, text in lines])
        turns = [turn for each in self._shuffled(rounds) for turn in each]
        return [
            {"text": text, "role": role, "session": name, "at": start + timedelta(minutes=minute)}
            for minute, (role, text) in enumerate(turns)
        ]

    def _shuffled(self, items: list) -> list:
        return self._random.sample(items, len(items))
