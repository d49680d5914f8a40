"""Learning with no LLM and no answers, on real sessions. Each person is replayed with a model fitted without them.

python -m benchmarks.learning REAL_SESSIONS [--people abc] [--keep DIR] [--shipped]
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.common import Scores, existing, table
from benchmarks.real_sessions import PEOPLE, Lesson, lessons_of, unpacked, users_turns
from benchmarks.stores import scratch_home
from engram import Engram, Kind
from engram.features.learning import model
from engram.language.frame import as_typed

SESSIONS_BEFORE_A_REPEAT = {True: 3, False: 1}
SHARES = {
    "briefing lines that express a lesson": ("briefed lessons", "briefed"),
    "kept memories that express a lesson": ("kept lessons", "kept"),
    "repeats pre-empted": ("pre-empted", "repeats"),
    "major lessons served": ("major served", "major"),
}


class Replay:
    """One person, one store and one project."""

    def __init__(self, store: Path, lessons: list[Lesson]) -> None:
        self.now = datetime.now(UTC)
        self.memory = Engram(store=str(store), project="work", clock=lambda: self.now)
        self.lessons, self.counts, self._sessions = lessons, Counter[str](), Counter[str]()

    def live_through(self, session: Path, at_prompt: Callable[[str, str], None] = lambda *_: None) -> None:
        self.now = datetime.strptime(session.name[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        given, said = self.texts(self.memory.boot().shown), set()
        for record, text in users_turns(session):
            for lesson in (each for each in self.lessons if record["uuid"][:8] in each.said and each.id not in said):
                said.add(lesson.id)
                if self._sessions[lesson.id] >= SESSIONS_BEFORE_A_REPEAT[lesson.is_habit]:
                    self.counts.update({"repeats": 1, "pre-empted": any(map(lesson.is_in, given))})
            if not record.get("isMeta") and (prompt := as_typed(text)):
                reminded = self.texts(self.memory.remind(prompt).shown)
                self.counts.update({"prompts": 1, "reminders": len(reminded)})
                given += reminded
                at_prompt(prompt, record["sessionId"])
        self._sessions.update(said)
        self.memory.import_transcript(session)
        self.memory.curate()

    def texts(self, ids: Iterable[str]) -> list[str]:
        return [each.text for each in map(self.memory.get, ids) if each.kind is not Kind.HANDOFF]

    def totals(self) -> Counter[str]:
        briefing = self.memory.boot()
        briefed, kept = self.texts(briefing.shown), self.texts(each.id for each in self.memory.list())
        major = [each for each in self.lessons if each.is_major]
        served = [any(map(it.is_in, [*briefed, *self.texts(self.memory.remind(it.ask).shown)])) for it in major]
        with Engram(store=self.memory.store, project="another", clock=lambda: self.now) as other:
            elsewhere = self.texts(other.boot().shown)
        found = {"briefed": len(briefed), "briefed lessons": self._credit(briefed), "briefing tokens": briefing.tokens}
        found |= {"kept": len(kept), "kept lessons": self._credit(kept)}
        found |= {"major": len(major), "major served": sum(served)}
        return self.counts + Counter(found | {"junk elsewhere": len(elsewhere) - self._credit(elsewhere)})

    def _credit(self, texts: list[str]) -> int:
        """A lesson gives one."""
        credited: set[str] = set()
        for text in texts:
            credited.update([each.id for each in self.lessons if each.id not in credited and each.is_in(text)][:1])
        return len(credited)


def scores_of(counts: Counter[str]) -> Scores:
    shares = {name: counts[part] / counts[whole] if counts["major"] else None for name, (part, whole) in SHARES.items()}
    return shares | {
        name: counts[name] for name in ("junk elsewhere", "briefed", "kept", "briefing tokens", "prompts", "reminders")
    }


@contextmanager
def weights_at(path: Path) -> Iterator[None]:
    shipped, model.WEIGHTS_FILE = model.WEIGHTS_FILE, path
    model.weights.cache_clear()
    try:
        yield
    finally:
        model.WEIGHTS_FILE = shipped
        model.weights.cache_clear()


def fitted_without(people: str, data: Path, folder: Path) -> dict[str, Path]:
    from scripts.train_learning import Examples

    paths, examples = {person: folder / f"without-{person}.npy" for person in people}, None
    for person, path in paths.items():
        if not path.exists():
            examples = examples or Examples(data)
            np.save(path, examples.fitted(without=person))
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=existing, help="the folder with a.tar.xz to f.tar.xz, and lessons.jsonl")
    parser.add_argument("--people", default=PEOPLE)
    parser.add_argument("--keep", type=existing, metavar="DIR", help="write the briefings here, and reuse its weights")
    parser.add_argument("--shipped", action="store_true", help="use the shipped weights, which were fitted to all")
    options = parser.parse_args()
    results = {}
    with scratch_home(None) as home:
        weights = {} if options.shipped else fitted_without(options.people, options.sessions, options.keep or home)
        for person in options.people:
            replay = Replay(home / f"{person}.db", lessons_of(options.sessions, person))
            with weights_at(weights.get(person, model.WEIGHTS_FILE)), replay.memory:
                for session in unpacked(options.sessions, person, home):
                    replay.live_through(session)
                results[person] = replay.totals()
                if options.keep:
                    (options.keep / f"{person}.txt").write_text(replay.memory.boot().text, "utf-8")
    labelled = sum((counts for counts in results.values() if counts["major"]), Counter[str]())
    print(table({name: scores_of(counts) for name, counts in (results | {"with lessons": labelled}).items()}, 2))


if __name__ == "__main__":
    main()
