"""What Engram asks of a coding client. Hooks, set-up, doctor, import and the LLM know a client only through this.

Everything but the title has a default, so a client's module states what the client has and leaves out what it lacks.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from engram.clients.common.documents import SettingsFile
from engram.clients.common.hooks import Answer, Hook, Moment
from engram.clients.common.json_values import Record
from engram.clients.common.parts import MARK, Install, Part, Wiring
from engram.clients.common.textfile import matching
from engram.clients.common.transcripts import Transcripts
from engram.language.tool_calls import ToolCall, read_call

OTHER = "other"


class Command(NamedTuple):
    """A slash command. The client appends what the user typed to the prompt."""

    name: str
    description: str
    hint: str
    prompt: str

    def as_skill(self, folder: Path) -> dict[Path, str]:
        """For a client that lets the user call a skill which the model does not see."""
        header = f"{MARK}name: engram-{self.name}\ndescription: {self.description}\ndisable-model-invocation: true\n"
        return {folder / "skills" / f"engram-{self.name}" / "SKILL.md": f"---\n{header}---\n{self.prompt}\n"}


class OwnMemory(NamedTuple):
    """The setting that turns a client's own memory on and off. Dots part the name of a nested setting."""

    setting: str
    is_usually_on: bool


class Obstacle(NamedTuple):
    """Why a client that is set up does not use Engram."""

    message: str
    fix: str
    is_fault: bool = True


@dataclass(frozen=True)
class Notes:
    """A file or a folder for set-up to import."""

    path: Path
    folder: str | None = None
    """The working folder that they are about. None if they hold everywhere."""


class Headless(NamedTuple):
    """How a client answers one prompt on standard input, with no tools, no hooks and no trace."""

    arguments: tuple[str, ...]
    read: Callable[[str], tuple[str, int | None, int | None]]
    """From what it prints: the answer, and the tokens read and written."""
    confined: Callable[[Path], AbstractContextManager[list[str]]] = lambda _: nullcontext([])
    """Lasts for one run in this empty folder, and gives more arguments."""
    variables: tuple[str, ...] = ()
    """What it needs of the environment, beyond what any program does. `*` stands for any text."""
    cheap_model: str = ""
    """For when the settings name none. Empty: the client's own choice."""
    terms: str = ""
    """What its vendor says about such use."""
    key_variable: str = ""
    """If it must not run on the user's log-in: the variable with its key. The empty folder is then its home too."""


class Client:
    """One profile of a client. Files are named from its `folder`."""

    title = "Other agent"
    other_programs: tuple[str, ...] = ()
    """Those that show it to be installed, beside the one with its name. None is ever run for that."""
    settings_file = "settings.json"

    def __init__(self, name: str, folder: str | Path) -> None:
        self.name, self.folder = name, Path(folder)

    @property
    def key(self) -> str:
        """Its name in set-up's ledger."""
        return f"{self.name}:{self.folder}"

    @property
    def settings(self) -> SettingsFile:
        return SettingsFile(self.folder / self.settings_file)

    def is_installed(self) -> bool:
        return os.path.isdir(self.folder) or any(map(shutil.which, (self.name, *self.other_programs)))

    def own_memory_is_on(self) -> bool:
        if not self.own_memory:
            return False
        value = self.settings.get(*self.own_memory.setting.split("."))
        return self.own_memory.is_usually_on if value is None else bool(value)

    def adds_context_at(self, moment: Moment) -> bool:
        return any(hook.moment is moment and hook.adds_context for hook in self.hooks)

    # Instructions: set-up keeps a block in the global file, and nothing that the client loads is injected again.

    instructions_file = "AGENTS.md"
    instructions_header = ""
    """What that file must start with."""
    follows_includes = False
    """Whether it loads the files that an instruction file names with @."""
    writes_its_instructions = False
    """Whether it fills that file on its first run unless there is one. The block then has to wait for that."""
    is_private = False
    """Whether the user alone talks to it, so that the block may hold what is personal."""

    @property
    def instructions(self) -> Path:
        return self.folder / self.instructions_file

    def loads_instructions(self, payload: Record) -> bool:
        """Whether the context that this event is about has the instruction files. If not, it is briefed on all."""
        return True

    def loaded_everywhere(self, instructions: Path) -> list[Path]:
        """The files that are in every context. Leave out a doubtful one: a rule twice beats a rule never."""
        return [instructions]

    def loaded_in(self, folder: Path) -> list[Path]:
        """The further files that are in the context of a session in this working folder."""
        return []

    def may_skip(self, file: Path, folder: Path) -> bool:
        """Whether one of those files may be left out after all in this working folder, by a setting."""
        return False

    def loaded_memory(self, transcript: Path) -> list[Path]:
        """The files of its own memory that are in the context of the session with this transcript."""
        return []

    # Set-up and doctor

    own_memory: OwnMemory | None = None
    off_switches: dict[str, bool] = {}
    """The settings, with their values, by which it ignores what set-up registered."""
    asks_before_tools = False
    """Whether it asks the user before each of Engram's tools, until they are allowed."""
    advice = ""
    """What set-up tells the user at the end."""

    def parts(self, install: Install) -> list[Part]:
        """What set-up puts into its files and takes out again, such as the hooks and the MCP server."""
        return []

    def command_files(self, command: Command) -> dict[Path, str]:
        """The files of one slash command, with their text. Each holds `parts.MARK`."""
        return {}

    def tools_are_allowed(self) -> bool:
        """If not, `--allow-tools` sets `Install.allowed_tools`, and `parts` grants them."""
        return True

    def has_plugin(self) -> bool:
        """Whether the user connected Engram as a plugin, in place of set-up."""
        return False

    def obstacles(self, *, hooks_changed: bool = False) -> Iterator[Obstacle]:
        for name, off in self.off_switches.items():
            if self.settings.get(*name.split(".")) is off:
                message = f"The setting {name} keeps Engram from running in {self.title}."
                yield Obstacle(message, f"Take it out of {self.settings.path}")

    def working_folders(self, meta: Record) -> list[str]:
        """Where it works, if it tells an MCP server so in a request's `_meta` or in the environment."""
        return []

    # Hooks

    hooks: tuple[Hook, ...] = ()
    keeps_reminders = True
    """Whether what was added to a prompt is still in the context at the next."""
    compaction_line: re.Pattern[bytes] | None = None
    """Where no event tells of a compaction: the line that it adds to the transcript."""
    starts_after_compaction = True
    """Whether the start's event comes again then. If not, the briefing comes with the next event that adds context."""

    def has_sent(self, payload: Record) -> bool:
        """Asked of one of `GUESTS`, about a payload that has its field and came through another client's hooks."""
        return True

    def has_own_hooks(self) -> bool:
        """If so, such a payload is dropped, since it comes through those too."""
        return True

    def hook_command(self, wiring: Wiring) -> str:
        return wiring.shell_line("hook", self.name, powershell=wiring.is_on_windows)

    def read_payload(self, payload: Record) -> Record:
        """The payload under the names that `common.hooks` lists. A `hook_event_name` of "" drops the event."""
        return payload

    def read_call(self, payload: Record) -> ToolCall:
        """The tool call in such a payload, or in a step of its transcript."""
        return read_call(payload)

    def output(self, payload: Record, answer: Answer) -> Record:
        """The JSON that the hook prints. If empty, nothing. A client may drop all of it for one unknown key."""
        denial = {"permissionDecision": "deny", "permissionDecisionReason": answer.refusal}
        said = denial if answer.refusal else {"additionalContext": answer.context}
        specific = {"hookEventName": payload["hook_event_name"], **said}
        output: Record = {"hookSpecificOutput": specific} if answer.context or answer.refusal else {}
        return output | ({"systemMessage": answer.notice} if answer.notice else {})

    def printed(self, payload: Record, answer: Answer) -> str:
        return json.dumps(output) if (output := self.output(payload, answer)) else ""

    # What it has gathered, for import. Files are given as patterns.

    global_notes: tuple[str, ...] = ()
    project_notes: tuple[str, ...] = ()
    """From the top of a repository."""
    project_memory = ""
    """The folders in which it keeps a memory of its own for each project."""

    def notes(self, repository: Path | None) -> Iterable[Notes]:
        yield from map(Notes, [self.instructions, *matching(self.folder, *self.global_notes)])
        in_memory = matching(self.folder, f"{self.project_memory}/*.md") if self.project_memory else []
        for memory in dict.fromkeys(path.parent for path in in_memory):
            yield Notes(memory, self.project_of(memory, repository))
        if repository:
            yield from (Notes(path, str(repository)) for path in matching(repository, *self.project_notes))

    def project_of(self, memory: Path, repository: Path | None) -> str:
        """The working folder that one of `project_memory` is about, or else a name. It may well be `repository`."""
        return memory.parent.name

    def transcripts(self) -> Transcripts | None:
        return None

    def transcript_files(self) -> list[Path]:
        return matching(self.folder, *transcripts.files) if (transcripts := self.transcripts()) else []

    # As a language model

    def headless(self) -> Headless | None:
        return None


class Other(Client):
    """Any agent that reads an instruction file."""

    advice = "If that agent speaks MCP, give it `engram mcp` as a stdio server."

    def __init__(self, instructions: Path) -> None:
        super().__init__(OTHER, instructions.parent)
        self.instructions_file = instructions.name

    @property
    def key(self) -> str:
        return f"{OTHER}:{self.instructions}"


CLIENT = Client
"""Each client's module has this line, naming its class."""
