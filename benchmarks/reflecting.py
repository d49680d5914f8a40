"""Learning with a capable model as the working agent, which is given only what Engram hands it.

python -m benchmarks.reflecting REAL_SESSIONS PERSON DIR

It replays as benchmarks.learning does. At each line for the agent, and at `reflect` after every fifth session, it
writes DIR/N.txt and waits for DIR/N.json: a list of MCP calls, each {"tool": "remember" or "update", ...its arguments}.
"""

import argparse
import json
import time
from pathlib import Path

from benchmarks.common import existing, note, table
from benchmarks.learning import Replay, fitted_without, scores_of, weights_at
from benchmarks.real_sessions import lessons_of, unpacked
from benchmarks.stores import scratch_home
from engram import EngramError
from engram.language.shape import count_tokens
from engram.mcp.tools import Tools

LINES_A_SESSION, REFLECT_EVERY = 2, 5


class Agent:
    def __init__(self, replay: Replay, folder: Path) -> None:
        self._replay, self._folder = replay, folder
        self.lines: list[str] = []
        self.asked = self.read = self.written = 0

    def hear(self, prompt: str, session: str) -> None:
        if len(self.lines) < LINES_A_SESSION and (line := self._replay.memory.heed(prompt, session=session).line):
            self.lines.append(f"The user's prompt: {prompt[:700]}\nEngram: {line}")

    def ask(self, text: str) -> None:
        self.asked += 1
        (self._folder / f"{self.asked}.txt").write_text(text, "utf-8")
        while not (answer := self._folder / f"{self.asked}.json").exists():
            time.sleep(0.2)
        self.read += count_tokens(text)
        self.written += count_tokens(answer.read_text("utf-8"))
        for call in json.loads(answer.read_text("utf-8")):
            try:
                note(getattr(Tools(self._replay.memory), call.pop("tool"))(**call).text)
            except (EngramError, TypeError) as error:
                note(str(error))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=existing)
    parser.add_argument("person")
    parser.add_argument("folder", type=existing)
    data, person, folder = vars(parser.parse_args()).values()
    with scratch_home(None) as home, weights_at(fitted_without(person, data, folder)[person]):
        replay = Replay(home / "store.db", lessons_of(data, person))
        agent, sessions = Agent(replay, folder), unpacked(data, person, home)
        with replay.memory:
            for number, session in enumerate(sessions, 1):
                replay.live_through(session, agent.hear)
                if agent.lines:
                    agent.ask("\n\n".join(agent.lines))
                    agent.lines = []
                if number % REFLECT_EVERY == 0 or number == len(sessions):
                    agent.ask(replay.memory.reflect())
            spent = {"questions": agent.asked, "tokens read": agent.read, "tokens written": agent.written}
            print(table({person: scores_of(replay.totals()) | spent}, 2))
            (folder / "briefing.md").write_text(replay.memory.boot().text, "utf-8")


if __name__ == "__main__":
    main()
