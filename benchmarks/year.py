"""Lives through a simulated year, with the background jobs and without, and compares what is left.

python -m benchmarks.year
"""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from benchmarks.common import Scores, mean, note, table
from benchmarks.year_script import CORRECTIONS, Day, Script, question_about
from engram import Engram
from engram.core.settings import JobSettings, Settings, UserSettings

START = datetime(2025, 1, 1, 9, tzinfo=UTC)
BUDGET = 2000
# A backup copies the whole store, so it is run and timed apart.
SETTINGS = replace(Settings(), user=UserSettings(timezone="UTC"), jobs=JobSettings(off=("backup",)))
_MOST_GROWTH = 1.5
_EVERYTHING = 10**7


@dataclass(frozen=True)
class Plan:
    days: int = 365
    """How many days are worked. They are spread over the year."""
    turns_a_day: int = 140
    facts: int = 40
    seed: int = 0


@dataclass
class Life:
    script: Script
    with_jobs: bool
    now: datetime = START
    turns: int = 0
    said: set[str] = field(default_factory=set)
    """Ids of the user's turns."""
    noted: set[str] = field(default_factory=set)
    """Ids of what the user asked to have kept."""
    briefings: list[str] = field(default_factory=list)
    upkeep: list[float] = field(default_factory=list)
    backups: list[float] = field(default_factory=list)
    failures: int = 0

    def work(self, memory: Engram, day: Day) -> None:
        self.briefings.append(memory.boot(budget=BUDGET).text)
        memory.recall(day.question)
        self.noted.update(memory.remember(**each).memory.id for each in day.notes)
        for session, turns in day.sessions.items():
            self.now = turns[-1]["at"]
            # Only the jobs read the turns' vectors here.
            logged = memory.log_many(turns, embed=self.with_jobs)
            memory.mark_session(session, "ended")
            self.turns += len(logged)
            self.said.update(turn.id for turn in logged if turn.role == "user")
        if self.with_jobs:
            self._curate(memory, self.upkeep)
            self._curate(memory, self.backups, "backup")

    def _curate(self, memory: Engram, seconds: list[float], *only: str) -> None:
        started = time.process_time()
        failed = memory.curate(only=only).failed
        seconds.append(time.process_time() - started)
        self.failures += len(failed)
        for each in failed:
            note(f"{self.now:%Y-%m-%d}: {each.job} failed. {each.error}")


def live(store: Path, plan: Plan, *, with_jobs: bool) -> Scores:
    life = Life(Script(plan.seed, plan.facts), with_jobs)
    with Engram(store=store, project="shop", clock=lambda: life.now, settings=SETTINGS) as memory:
        for number in range(plan.days):
            life.now = START + timedelta(days=number * 365 // plan.days)
            life.work(memory, life.script.day(life.now, plan.turns_a_day))
            if number % 30 == 29:
                note(f"{'With' if with_jobs else 'Without'} jobs: day {number + 1}, {life.turns:,} turns")
        life.now += timedelta(hours=12)
        life.briefings.append(memory.boot(budget=BUDGET).text)
        return _contents(memory, life) | _answers(memory, life) | _costs(life)


def _contents(memory: Engram, life: Life) -> Scores:
    log, archived = memory.turns(limit=_EVERYTHING), memory.list(status="archived")
    put_away = [each for each in map(memory.get, life.noted) if each.status == "archived"]
    return {
        "turns logged": life.turns,
        "turns kept": len(log),
        "open memories": len(memory.list(status="open")),
        "archived memories": len(archived),
        "waiting for review": len(memory.review()),
        "branches at the tree's top": len(memory.tree().branches),
        "user's turns lost": len(life.said - {turn.id for turn in log}),
        "user's notes archived": len(put_away),
    }


def _answers(memory: Engram, life: Life) -> Scores:
    script, briefing = life.script, life.briefings[-1]
    holds = [each for each in memory.list(kind="task") if each.id in life.noted]
    expired = [each.text for each in holds if life.now - each.observed_at > timedelta(days=7)]

    def is_first(service: str) -> bool:
        hits = memory.recall(question_about(service))
        return bool(hits) and str(script.ports[service]) in hits[0].text

    def is_found(decision: str) -> bool:
        claim = decision.removeprefix("We decided that ").partition(",")[0]
        return any(claim in hit.text for status in (None, "archived") for hit in memory.recall(claim, status=status))

    return {
        "largest briefing, tokens": max(-(-len(text.encode()) // 4) for text in life.briefings),
        "corrections in the last briefing": mean(word in briefing for word in CORRECTIONS),
        "expired tasks in the last briefing": sum(text in briefing for text in expired),
        "current fact first, told with remember": mean(is_first(each) for each in script.noted if each in script.ports),
        "current fact first, only said": mean(is_first(each) for each in script.mentioned if each in script.ports),
        "decisions recalled, archived or not": mean(map(is_found, script.decisions)),
    }


def _costs(life: Life) -> Scores:
    """In processor time, which other programs disturb less than the time on the clock."""
    if not life.with_jobs:
        return {}
    size = len(life.upkeep) // 4
    quarters = [life.upkeep[number * size : (number + 1) * size] for number in range(4)]
    daily = {f"a day's upkeep in quarter {n}, median ms": round(1000 * median(q)) for n, q in enumerate(quarters, 1)}
    return {**daily, "slowest backup, ms": round(1000 * max(life.backups)), "failed jobs": life.failures}


def shortfalls(scores: Scores, *, timed: bool) -> list[str]:
    """What a year with the jobs must meet."""
    none = ("user's turns lost", "user's notes archived", "expired tasks in the last briefing", "failed jobs")
    most = [name for name in scores if name.startswith(("current fact", "decisions"))]
    met = {name: scores[name] == 0 for name in none} | {name: scores[name] >= 0.9 for name in most}
    met["largest briefing, tokens"] = scores["largest briefing, tokens"] <= BUDGET
    met["corrections in the last briefing"] = scores["corrections in the last briefing"] == 1
    if timed:  # against the second quarter, since nothing is old enough to put away in the first
        second, last = (f"a day's upkeep in quarter {number}, median ms" for number in (2, 4))
        met[last] = scores[last] <= _MOST_GROWTH * scores[second]
    return [f"{name}: {scores[name]}" for name, is_met in met.items() if not is_met]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in vars(Plan()).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default, help=f"default: {default}")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the two stores in this empty folder")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options = parser.parse_args()
    plan = Plan(**{name: getattr(options, name) for name in vars(Plan())})
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        columns = {
            "With jobs": live(folder / "with.db", plan, with_jobs=True),
            "Without": live(folder / "without.db", plan, with_jobs=False),
        }
    print(json.dumps(columns, indent=2) if options.json else table(columns, 2))
    if missed := shortfalls(columns["With jobs"], timed=True):
        sys.exit(f"Not met: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
