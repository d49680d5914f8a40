"""Recall, reminders and learning in six other languages. The texts in data/languages.tsv are model-written.

    python -m benchmarks.languages /usr/share/locale --model multilingual

The filler is real: the translated messages of git and PostgreSQL 15 in that folder, or their English originals.
Choose thresholds on the `tune` half, and report `held-out`.
"""

import argparse
import gettext
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from benchmarks.abstention import SPLITS, rows_of
from benchmarks.common import Scores, existing, mean, table
from benchmarks.stores import kept_store, scratch_home
from engram import Engram
from engram.core.settings import DEFAULT_MODEL

LANGUAGES = ("zh", "ja", "ko", "ru", "es", "de")
NOW = datetime(2026, 3, 18, tzinfo=UTC)
FILLER = 300
Rows = list[dict[str, str]]
Outcomes = Iterator[tuple[str, bool]]


def filler(locales: Path, language: str) -> list[str]:
    folders = {"zh": "zh_CN", "en": "de"}
    found = set()
    for path in (locales / folders.get(language, language)).glob("LC_MESSAGES/*.mo"):
        if path.stem in ("git", "postgres-15"):
            with path.open("rb") as file:
                messages = gettext.GNUTranslations(file)._catalog.items()
            plain = (pair for pair in messages if 50 < len(pair[0]) < 140 and not {*"%\n"} & {*"".join(pair)})
            found.update(pair[language != "en"] for pair in plain)
    return Random(0).sample(sorted(found), FILLER)


def store_of(keep: Path, notes: list[str], others: list[str]) -> AbstractContextManager[Engram]:
    """Each text is a memory, and a session of the log."""

    def fill(memory: Engram) -> None:
        memory.remember_many([{"text": text} for text in others + notes], reconcile=False)
        for number, text in enumerate(others[:: len(others) // 50 or 1] + notes):
            memory.log(text, session=str(number))

    return kept_store(keep, "languages", [notes, others], fill, NOW)


def searched(memory: Engram, rows: Rows, asked_in: str, written_in: str) -> Outcomes:
    for row in rows:
        text = row[asked_in]
        if row["sort"] == "note":
            note = row[written_in]
        elif row["sort"] == "question":
            yield "answer first", [hit.text for hit in memory.recall(text, limit=1)] == [note]
            yield "answer first in the log", [hit.text for hit in memory.search_log(text, limit=1)] == [note]
            yield "a question reminds", note in memory.remind(text).text
        elif row["sort"] == "prompt":
            yield "a request reminds", note in memory.remind(text).text
        elif row["sort"] == "unrelated":
            yield "unrelated finds nothing", not memory.recall(text)
            yield "unrelated finds nothing in the log", not memory.search_log(text)
            yield "unrelated reminds of nothing", not memory.remind(text).text


def learned(folder: Path, rows: Rows, language: str) -> Outcomes:
    def heard(name: str, prompts: list[str]) -> tuple[list[str], list[str]]:
        """The memories and the log, after a session for each prompt."""
        with Engram(store=folder / f"{language}-{name}.db", project="shop", clock=lambda: NOW) as memory:
            at = [NOW - timedelta(hours=len(prompts) - number) for number in range(len(prompts))]
            turns = [memory.log(text, session=str(n), at=at[n]) for n, text in enumerate(prompts)]
            memory.curate(only=["capture"])
            return [each.text for each in memory.list()], [each.text for each in turns]

    for number, row in enumerate(rows):
        if row["sort"] in ("remember", "passing", "off"):
            kept, logged = heard(str(number), [row[language]])
            yield {
                "remember": ("told to remember: kept", len(kept) == 1),
                "passing": ("said in passing: only logged", not kept and logged == [row[language]]),
                "off": ("off the record: not stored", not kept and logged != [row[language]]),
            }[row["sort"]]
    habits, tasks = ([row[language] for row in rows if row["sort"] == sort] for sort in ("habit", "task"))
    kept, _ = heard("habits", habits + tasks + tasks[-1:] * 3)
    yield "habit found", any(habit.strip("?？¿") in text for habit in habits for text in kept)
    yield "tasks make no habit", not any(task in text for task in tasks for text in kept)


def measured(locales: Path, keep: Path, rows: Rows, language: str) -> Scores:
    notes, english = ([row[each] for row in rows if row["sort"] == "note"] for each in (language, "en"))
    outcomes = defaultdict(list)
    for place, texts, others, asked_in in (
        ("alone", notes, [], language),
        ("among its own", notes, filler(locales, language), language),
        ("among English", notes, filler(locales, "en"), language),
        ("asked in English", notes, [], "en"),
        ("English notes", english, filler(locales, "en"), language),
    ):
        with store_of(keep, texts, others) as memory:
            for name, outcome in searched(memory, rows, asked_in, language if texts is notes else "en"):
                outcomes[f"{place}: {name}"].append(outcome)
    with tempfile.TemporaryDirectory() as folder:
        for name, outcome in learned(Path(folder), rows, language):
            outcomes[name].append(outcome)
    return {name: mean(values) for name, values in outcomes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locales", type=existing, help="the folder with de/LC_MESSAGES/git.mo and the like")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="the setting encoder.model")
    parser.add_argument("--split", choices=SPLITS, default="held-out")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the stores here, and reuse them")
    options = parser.parse_args()
    with scratch_home({"encoder.model": options.model}) as home:
        rows = rows_of("languages", [options.split])
        runs = {each: measured(options.locales, options.keep or home, rows, each) for each in LANGUAGES}
    runs["mean"] = {name: mean(each[name] for each in runs.values()) for name in runs[LANGUAGES[0]]}
    print(table(runs, 2))


if __name__ == "__main__":
    main()
