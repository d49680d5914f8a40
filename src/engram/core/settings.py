"""The settings, with their defaults and meanings. Each class is a table of the settings file.

A setting is something that a user or an operator would choose. Weights and thresholds are constants beside their code.
"""

from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "multilingual"


def setting(default: T, meaning: str, **limits: Any) -> T:
    """Numbers may not be negative unless `least` says so; `most` and `choices` narrow a value further."""
    metadata = {"meaning": meaning, **limits}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)  # type: ignore[return-value]
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class StoreSettings:
    location: str = setting("", "A SQLite path or a URL. Empty: engram.db in the data folder. ENGRAM_STORE wins.")
    busy_seconds: float = setting(30.0, "How long a write waits for other writers.")
    connections: int = setting(8, "On PostgreSQL, a process's most reads at once, and its most writes.", least=1)
    reconnect_seconds: float = setting(5.0, "How long an open store waits for PostgreSQL to come back.")
    max_text: int = setting(1_000_000, "The longest memory or turn, in characters.", least=1, most=10_000_000)


@dataclass(frozen=True)
class UserSettings:
    timezone: str = setting("", "An IANA name such as Europe/Berlin. Empty: this machine's zone.")
    projects: dict[str, str] = setting({}, 'Folders that count as a project, as in { "~/notes" = "notes" }.')


@dataclass(frozen=True)
class EncoderSettings:
    model: str = setting(DEFAULT_MODEL, 'A hub name, a folder, "multilingual", or "none" for keywords only.')
    revision: str = setting("", "The hub revision. Empty: a pinned one for the default model, else main.")
    file: str = setting("", "The ONNX file inside the model. Empty: the quantised one if there is one.")
    pooling: str = setting("auto", "auto reads the model's own configuration.", choices=("auto", "mean", "cls", "last"))
    query_prefix: str = setting("auto", "Text put before queries. auto reads the model's own configuration.")
    passage_prefix: str = setting("auto", "Text put before what is stored. auto reads the model's own configuration.")
    threads: int = setting(0, "Threads for embedding in bulk. 0: one for each core.")


@dataclass(frozen=True)
class WriteSettings:
    quote_hours: float = setting(12.0, "How long an agent may quote a turn as the user's word. 0: never.", most=8760)


@dataclass(frozen=True)
class SearchSettings:
    exact_up_to: int = setting(1_000_000, "With more passages than this to search, PostgreSQL's HNSW index is used.")


@dataclass(frozen=True)
class CaptureSettings:
    enabled: bool = setting(True, "Whether memories are distilled from the log. If not, turns wait.")


@dataclass(frozen=True)
class SetupSettings:
    block_bytes: int = setting(4000, "The room for invariants in an instruction file. The briefing has the rest.")


@dataclass(frozen=True)
class HookSettings:
    never_log: tuple[str, ...] = setting(
        (), 'Folders in and under which nothing is logged, as in ["~/clients/p*", "$HOME/journal"].'
    )
    deadline_seconds: float = setting(5.0, "A hook gives up after this long. Clients wait for 10.", least=0.1)
    briefing_tokens: int = setting(2000, "The briefing's budget. Clients cut off more than 2500.", most=2500)
    turn_chars: int = setting(8000, "Of a longer prompt or reply, the start and the end are logged.", least=1000)
    reminders: int = setting(3, "The most memories that one prompt brings in. 0: none.", most=8)


@dataclass(frozen=True)
class CorrectionSettings:
    at_a_tool: int = setting(3, "The most corrections that one tool call brings in. 0: none.", most=8)


@dataclass(frozen=True)
class VerifySettings:
    every_seconds: float = setting(300.0, "How often the resident checks a checkout that is in use. 0: never.")
    git_seconds: float = setting(30.0, "How long one git command may take.", least=0.1)


@dataclass(frozen=True)
class JobSettings:
    off: tuple[str, ...] = setting((), 'Jobs that run only when named, as in ["archive"].')
    check_seconds: float = setting(
        30.0, "How often due jobs are looked for, with up to 100 agents. 0: never.", most=86_400
    )


@dataclass(frozen=True)
class UpkeepSettings:
    archive_days: float = setting(90.0, "A captured memory unused for this long is archived. 0: never.", most=36_500)
    question_days: float = setting(30.0, "How long a doubtful capture waits for review. 0: for ever.", most=36_500)
    tool_days: float = setting(90.0, "How long the log keeps tool events. 0: for ever.", most=36_500)
    said_days: float = setting(0.0, "How long it keeps any turn. 0: for ever.", most=36_500)
    history_days: float = setting(365.0, "How long the feed and routine activity are kept. 0: for ever.", most=36_500)


@dataclass(frozen=True)
class BackupSettings:
    folder: str = setting("", "Where backups go. Empty: backups, beside a SQLite store or in the data folder.")
    every_days: float = setting(7.0, "How often a store that has changed is backed up. 0: only by hand.", most=36_500)
    keep: int = setting(4, "How many are kept, and as many again of what restores replaced.", least=1)


@dataclass(frozen=True)
class ResidentSettings:
    idle_seconds: float = setting(1800.0, "The resident process exits after this long without a request.", least=1)


@dataclass(frozen=True)
class MeilisearchSettings:
    url: str = setting("", "Such as http://127.0.0.1:7700. Empty: not used. Its key goes in ENGRAM_MEILISEARCH_KEY.")
    search_seconds: float = setting(0.25, "Recall goes on without it after this long.", least=0.01, most=60)
    request_seconds: float = setting(5.0, "How long any one request to it may take.", least=0.01, most=600)


@dataclass(frozen=True)
class ServerSettings:
    hosts: tuple[str, ...] = setting((), 'Names that clients reach the server by, as in ["memory.example.org"].')
    workers: int = setting(0, "How many processes answer requests. 0: one for each usable core, up to 8.", most=256)
    request_bytes: int = setting(16_000_000, "The largest request, and the largest MCP message.", least=1000)
    requests_per_second: float = setting(200.0, "What one token may keep up at each server. 0: no limit.")
    burst: int = setting(2000, "How many requests a token may send at once, and all bad tokens together.", least=1)
    refusals_per_second: float = setting(20.0, "How many bad tokens a server looks up in a second. 0: no limit.")
    upload_seconds: float = setting(120.0, "How long a request or a form may take to arrive.", least=0.1)
    shutdown_seconds: int = setting(20, "How long a server that was told to stop waits for requests under way.")


@dataclass(frozen=True)
class WebSettings:
    link_minutes: float = setting(10.0, "How long an unused link from `engram ui` works.")
    login_hours: float = setting(24.0, "How long a login to the web page lasts.")
    form_bytes: int = setting(2_000_000, "The largest form that the web page takes.", least=1000)


@dataclass(frozen=True)
class ClientSettings:
    retry_seconds: float = setting(10.0, "How long a call keeps trying a server that is away. 0: it tries once.")
    connect_seconds: float = setting(3.0, "How long one try waits for a connection.", least=0.1)
    answer_seconds: float = setting(300.0, "How long one try waits for the answer.", least=0.1)


LLM_SERVICES = ("openai", "ollama", "anthropic")


@dataclass(frozen=True)
class LlmSettings:
    provider: str = setting("", f"{', '.join(LLM_SERVICES)}, or a coding client's name. Empty: no LLM is called.")
    model: str = setting("", "The model's name. Empty, for a coding client: a cheap one.")
    url: str = setting("", "The endpoint, ending in /v1. Empty: the provider's own.")
    key_variable: str = setting("", "The environment variable with the key. Empty: the vendor's, or none with a url.")
    program: str = setting("", "A coding client's path. Empty: it is looked for on PATH.")
    variables: tuple[str, ...] = setting((), 'More of the environment for that client, as in ["GEMINI_API_KEY"].')
    daily_tokens: int = setting(200_000, "The most tokens in a day (UTC), read and written, for the whole store.")
    daily_calls: int = setting(200, "The most calls in a day, failed ones too.")
    input_chars: int = setting(12_000, "The most material in one call.", least=2000)
    output_tokens: int = setting(4000, "The longest answer, with the model's thinking.", least=16)
    seconds: float = setting(120.0, "How long one call may take.", least=0.1, most=3600)
    distil: bool = setting(True, "It words the candidates of many sessions as memories.")
    summaries: bool = setting(True, "It writes summaries.")
    conflicts: int = setting(10, "The most conflicts that it is asked about in one run. 0: none.")
    expand_seconds: float = setting(1.5, "How long a vague recall that found nothing waits for it. 0: off.", most=60)

    @property
    def is_client(self) -> bool:
        return self.provider not in ("", *LLM_SERVICES)


@dataclass(frozen=True)
class SummarySettings:
    handoffs: bool = setting(True, "Write a handoff at a session's end, before compaction and at a change of topic.")


@dataclass(frozen=True)
class ReviewSettings:
    per_week: int = setting(5, "The most new items brought up in seven days, apart from agents' requests.")


@dataclass(frozen=True)
class Settings:
    store: StoreSettings = field(default_factory=StoreSettings)
    user: UserSettings = field(default_factory=UserSettings)
    encoder: EncoderSettings = field(default_factory=EncoderSettings)
    write: WriteSettings = field(default_factory=WriteSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    capture: CaptureSettings = field(default_factory=CaptureSettings)
    summaries: SummarySettings = field(default_factory=SummarySettings)
    llm: LlmSettings = field(default_factory=LlmSettings)
    hooks: HookSettings = field(default_factory=HookSettings)
    corrections: CorrectionSettings = field(default_factory=CorrectionSettings)
    meilisearch: MeilisearchSettings = field(default_factory=MeilisearchSettings)
    verify: VerifySettings = field(default_factory=VerifySettings)
    review: ReviewSettings = field(default_factory=ReviewSettings)
    jobs: JobSettings = field(default_factory=JobSettings)
    upkeep: UpkeepSettings = field(default_factory=UpkeepSettings)
    backup: BackupSettings = field(default_factory=BackupSettings)
    resident: ResidentSettings = field(default_factory=ResidentSettings)
    server: ServerSettings = field(default_factory=ServerSettings)
    web: WebSettings = field(default_factory=WebSettings)
    client: ClientSettings = field(default_factory=ClientSettings)
    setup: SetupSettings = field(default_factory=SetupSettings)
