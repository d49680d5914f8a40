"""What real sessions cost: the bytes on disk, through hooks and through import, and the prompt hook's time by then.

python -m benchmarks.sessions REAL_SESSIONS [--person a] [--sessions 100]
"""

import argparse
import json
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common import Scores, existing, note, records, table
from benchmarks.hooks import ENGRAM, run, warm_resident
from benchmarks.real_sessions import unpacked
from benchmarks.stores import scratch_home
from engram import Engram, backup
from engram.clients.claude import prompt_in
from engram.hooks.events import Sender
from engram.remote.resident_link import Link

START, PROMPT = "SessionStart", "UserPromptSubmit"
Payload = dict[str, Any]


def events(session: Path, project: Path) -> Iterator[Payload]:
    """What Claude Code would have sent, had it worked in `project`. Events before a tool call store nothing."""

    def event(name: str, **fields: object) -> Payload:
        return {"hook_event_name": name, "session_id": session.stem[-36:], "cwd": str(project), **fields}

    calls, reply = {}, ""
    yield event(START, source="startup")
    for record in (each for each in records(session) if each["type"] in ("user", "assistant")):
        content = record["message"]["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        texts = [each["text"] for each in blocks if each["type"] == "text"]
        is_spoken = texts and not any(map(record.get, ("isSidechain", "isMeta", "isCompactSummary")))
        if record["type"] == "assistant":
            calls |= {each["id"]: each for each in blocks if each["type"] == "tool_use"}
            reply = "\n\n".join(texts) if is_spoken else reply
            continue
        for result in (each for each in blocks if each.get("tool_use_id") in calls):
            call, there = calls[result["tool_use_id"]], json.dumps(record["cwd"])[1:-1]
            given = json.loads(json.dumps(call["input"]).replace(there, json.dumps(str(project))[1:-1]))
            name, field = (
                ("PostToolUseFailure", "error") if result.get("is_error") else ("PostToolUse", "tool_response")
            )
            named = {"tool_name": call["name"], "tool_use_id": call["id"], field: result.get("content")}
            yield event(name, tool_input=given, **named)
        if is_spoken and (prompt := prompt_in(texts)):
            yield event("Stop", last_assistant_message=reply)
            yield event(PROMPT, prompt=prompt, prompt_id=record["uuid"])
            reply = ""
    yield event("Stop", last_assistant_message=reply)
    yield event("SessionEnd")


def milliseconds(store: str, payload: Payload) -> float:
    started = time.perf_counter()
    run([ENGRAM, "hook", "claude"], store, json.dumps(payload).encode())
    return 1000 * (time.perf_counter() - started)


def live_through(store: str, sessions: Sequence[Path], project: Path) -> list[float]:
    """The prompts' times. The other events reach the resident as a hook sends them, but without starting one each."""
    sender, taken = Sender("claude", "default", str(project), "", str(project.parent / ".claude")), []
    for payload in (each for session in sessions for each in events(session, project)):
        if payload["hook_event_name"] == PROMPT:
            taken.append(milliseconds(store, payload))
        else:
            Link(store).ask("hook", json.dumps(payload).encode(), 60, 60, sender=sender, at=time.time())
    return taken


def on_disk(memory: Engram) -> Scores:
    """With the store open, and all embedded, summarised and backed up."""
    memory.index()
    memory.curate()
    copy = backup(store=memory.store)
    store = Path(memory.store)
    files = [*store.parent.glob(f"{store.name}*"), *Path(Link(memory.store).folder).rglob("*")]
    return {
        "Turns": copy.turns,
        "The store's file, MB": store.stat().st_size / 1e6,
        "All files but backups, MB": sum(each.stat().st_size for each in files if each.is_file()) / 1e6,
        "Each backup, MB": copy.bytes / 1e6,
    }


def through_hooks(sessions: Sequence[Path], later: Sequence[Path], home: Path) -> Scores:
    """The later sessions' prompts go in turn to this store and to an empty one, so that load falls on both alike."""
    subprocess.run(["git", "init", "-q", project := home / "work"], check=True)
    full, empty = str(home / "full.db"), str(home / "empty.db")
    with warm_resident(full):
        taken = live_through(full, sessions, project)
        with Engram(store=full, project=None) as memory:
            scores = on_disk(memory)
        asked = [it for each in later for it in events(each, project) if it["hook_event_name"] in (START, PROMPT)]
        with warm_resident(empty):
            timed = [(milliseconds(empty, each), milliseconds(full, each)) for each in asked]
    pairs = [pair for pair, each in zip(timed, asked, strict=True) if each["hook_event_name"] == PROMPT]
    first, last, tenth = *map(median, zip(*pairs, strict=True)), max(len(taken) // 10, 1)
    return scores | {
        "The first tenth of the prompts, median ms": median(taken[:tenth]),
        "The last tenth, median ms": median(taken[-tenth:]),
        "Later prompts": len(pairs),
        "Later prompts in an empty store, median ms": first,
        "Later prompts in the full store, median ms": last,
        "Later prompts, full against empty": last / first,
    }


def through_import(sessions: Sequence[Path], home: Path) -> Scores:
    with Engram(store=home / "imported.db", project="work") as memory:
        for session in sessions:
            memory.import_transcript(session)
        return on_disk(memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=existing, help="the folder with a.tar.xz to f.tar.xz")
    parser.add_argument("--person", default="a")
    parser.add_argument(
        "--sessions", type=int, default=100, help="how many are stored; the rest give the later prompts"
    )
    options = parser.parse_args()
    # Old sessions would lose their tool events, which a user still has after as many recent ones.
    with scratch_home({"upkeep.tool_days": 0}) as home:
        every = unpacked(options.data, options.person, home)
        sessions, later = every[: options.sessions], every[options.sessions : options.sessions + 20]
        if not (sessions and later):
            parser.error(f"--sessions must be from 1 to {len(every) - 1} for this person")
        note("Living through the sessions...")
        scores = {"Hooks": through_hooks(sessions, later, home), "Import": through_import(sessions, home)}
    print(table(scores, 2))


if __name__ == "__main__":
    main()
