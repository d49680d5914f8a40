"""Hooks: how long they take, whether clients share one model, and what prompts bring in.

python -m benchmarks.hooks --coding DIR --transcripts DIR --memory-files DIR --locomo FILE --longmemeval FILE
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import sysconfig
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from pathlib import Path

from benchmarks import coding, filler
from benchmarks.common import Question, Scores, add_shared_options, existing, mean, note, records, table
from benchmarks.stores import scratch_home
from engram import Engram
from engram.hooks import faults
from engram.remote import resident

ENGRAM = str(Path(sysconfig.get_path("scripts"), "engram"))
BASELINE = [sys.executable, "-c", "import json, sqlite3"]
CLIENTS = 10


def typed_prompts(folder: Path) -> list[str]:
    """What people typed in these Claude Code transcripts, each text once."""
    prompts = []
    for line in (line for path in sorted(folder.glob("*.jsonl")) for line in records(path)):
        if line.get("type") == "user" and not any(map(line.get, ("isMeta", "isCompactSummary", "isSidechain"))):
            content = line["message"]["content"]
            text = content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)
            if text.strip() and not text.startswith(("<", "[Request interrupted")):
                prompts.append(text)
    return list(dict.fromkeys(prompts))


def environment(store: str) -> dict[str, str]:
    """The scratch home stands in for the user's own, so that no client's files are read."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ENGRAM_", "CLAUDE", "XDG_"))}
    home, models = os.environ["ENGRAM_HOME"], os.environ.get("HF_HOME") or str(Path.home() / ".cache" / "huggingface")
    return {**kept, "HOME": home, "USERPROFILE": home, "ENGRAM_HOME": home, "ENGRAM_STORE": store, "HF_HOME": models}


def hook(store: str, event: str, **fields: object) -> str:
    """What the event injects into a context that has nothing yet."""
    payload = {"hook_event_name": event, "session_id": uuid.uuid4().hex, "cwd": os.environ["ENGRAM_HOME"], **fields}
    printed = run([ENGRAM, "hook", "claude"], store, json.dumps(payload).encode())
    return json.loads(printed)["hookSpecificOutput"]["additionalContext"] if printed else ""


def run(command: list[str], store: str, given: bytes = b"") -> bytes:
    return subprocess.run(command, input=given, env=environment(store), capture_output=True, check=True).stdout


@contextmanager
def warm_resident(store: str) -> Iterator[None]:
    hook(store, "SessionStart")
    try:
        limit = time.monotonic() + 120
        while not ((found := resident.status(store)) and found.model):
            if time.monotonic() > limit:
                raise SystemExit(f"The resident did not load the model. {faults.latest()}")
            time.sleep(0.1)
        yield
        if noted := faults.latest():
            raise SystemExit(f"A hook failed, so the figures would mislead: {noted[-1].message}")
    finally:
        resident.stop(store)


def injection(memory: Engram, questions: Sequence[Question], unrelated: Sequence[str]) -> Scores:
    ids = {each.source: f"[{each.id}]" for each in memory.list()}

    def brought(prompt: str) -> str:
        return hook(memory.store, "UserPromptSubmit", prompt=prompt)

    def is_answered(question: Question) -> bool:
        text = brought(question.text)
        return any(ids[source] in text for source in question.gold if source in ids)

    answerable = [each for each in questions if each.gold]
    return {
        "Queries": len(answerable),
        "Queries that get their answer": mean(map(is_answered, answerable)),
        "Unrelated prompts": len(unrelated),
        "Unrelated prompts that get anything": mean(bool(brought(prompt)) for prompt in unrelated),
    }


def timings(store: str, prompts: Sequence[str], rounds: int) -> Scores:
    """Medians. The commands take turns, so that a busy spell slows them all alike."""
    typed = cycle(prompts)
    tool = {"tool_name": "Bash", "tool_input": {"command": "pytest -q"}, "tool_response": {"stdout": "ok\n" * 500}}
    commands: dict[str, Callable[[], object]] = {
        "Bare interpreter": lambda: run(BASELINE, store),
        "Start hook": lambda: hook(store, "SessionStart", source="startup"),
        "Prompt hook": lambda: hook(store, "UserPromptSubmit", prompt=next(typed)),
        "Tool hook": lambda: hook(store, "PostToolUse", **tool),
    }
    taken: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            started = time.perf_counter()
            command()
            taken[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(each) for name, each in taken.items()}
    bare, *hooks = medians
    return {f"{name}, ms": 1000 * each for name, each in medians.items()} | {
        f"{name}, times the interpreter": medians[name] / medians[bare] for name in hooks
    }


def sharing(store: str) -> Scores:
    """Ten MCP servers start together with no resident, and each recalls. It reads /proc, so it needs Linux."""
    with ExitStack() as servers, ThreadPoolExecutor(CLIENTS) as pool:
        servers.callback(resident.stop, store)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": environment(store)}
        started = [servers.enter_context(subprocess.Popen([ENGRAM, "mcp"], **pipes)) for _ in range(CLIENTS)]
        answered = sum(pool.map(_recalls, started))
        found = resident.status(store)
        pids = [server.pid for server in started] + ([found.pid] if found else [])
        loaded = sum(map(_has_model, pids)) if Path("/proc").is_dir() else None
    return {"Clients answered at once": answered, "Copies of the model": loaded}


def _recalls(server: subprocess.Popen) -> bool:
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
    for message in (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "recall", "arguments": {"query": "how do we deploy?"}}},
    ):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        server.stdin.flush()
        reply = json.loads(server.stdout.readline()) if "id" in message else {}
    return "result" in reply and not reply["result"].get("isError")


def _has_model(pid: int) -> bool:
    with suppress(OSError):
        return "onnxruntime" in Path("/proc", str(pid), "maps").read_text()
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--coding", type=existing, metavar="DIR", required=True, help="memories.json and its queries")
    parser.add_argument("--transcripts", type=existing, metavar="DIR", required=True, help="Claude Code transcripts")
    parser.add_argument("--size", type=int, default=10_000, help="memories in the timed store; 0 skips the timing")
    parser.add_argument("--rounds", type=int, default=73, help="how often each command is timed")
    add_shared_options(parser)
    given = parser.parse_args()
    unrelated, scores = typed_prompts(given.transcripts), {}
    with scratch_home() as home:
        keep = given.keep or home
        for memory, questions in coding.stores(given.coding, keep):
            with warm_resident(memory.store):
                scores |= injection(memory, questions, unrelated)
            scores |= sharing(memory.store)
            lacking = given.size - len(memory.list())
        if lacking > 0:
            note("Filling the timed store...")
            texts = filler.texts(lacking, given.memory_files, given.locomo, given.longmemeval)
            for memory, questions in coding.stores(given.coding, keep, texts):
                prompts = [*unrelated, *(each.text for each in questions if each.gold)]
                with warm_resident(memory.store):
                    scores["Memories in the timed store"] = len(memory.list())
                    scores |= timings(memory.store, prompts, given.rounds)
    print(json.dumps(scores, indent=2) if given.json else table({"Engram": scores}, 2))


if __name__ == "__main__":
    main()
