"""The settings, with their defaults and meanings. Each class is a table of the settings file."""

from dataclasses import dataclass, field

from engram.core.setting import setting
from engram.core.tuning import (
    CorrectionSettings,
    GraphSettings,
    JudgeSettings,
    LogSettings,
    RecallSettings,
    ReconcileSettings,
    SearchSettings,
    TreeSettings,
    WriteSettings,
)

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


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
    model: str = setting(DEFAULT_MODEL, 'An ONNX sentence model, by hub name or folder. "none": keywords only.')
    revision: str = setting("", "The hub revision. Empty: a pinned one for the default model, else main.")
    file: str = setting("", "The ONNX file inside the model. Empty: the quantised one if there is one.")
    pooling: str = setting("auto", "auto reads the model's own configuration.", choices=("auto", "mean", "cls", "last"))
    query_prefix: str = setting("auto", "Text put before queries. auto reads the model's own configuration.")
    passage_prefix: str = setting("auto", "Text put before what is stored. auto reads the model's own configuration.")
    threads: int = setting(0, "Threads for embedding in bulk. 0: one for each core.")
    retry_seconds: float = setting(300.0, "How long after a failed download the next is tried. `index` always tries.")
    catch_up: int = setting(32, "How many waiting passages an ordinary call embeds along the way.")


@dataclass(frozen=True)
class CaptureSettings:
    enabled: bool = setting(True, "Whether memories are distilled from the log. If not, turns wait.")
    after_turns: int = setting(40, "The gate opens when this many turns wait,", least=1)
    after_minutes: float = setting(30.0, "or when one has waited this long, or its session ends.", most=525_600)
    stretch_turns: int = setting(60, "How many turns of a session are distilled together.", least=1, most=1000)
    sure: float = setting(0.25, "The confidence that keeps a statement which is not declared to be lasting,", most=1)
    sure_in_report: float = setting(0.75, "or among tool calls, in a long prompt and for an order.", most=1)
    outright: float = setting(0.9, "The confidence in a user's request to remember, or always-or-never rule.", most=1)
    doubtful: float = setting(0.2, "With less of a chance to hold a lesson, a prompt is not reflected on.", most=1)
    caution: float = setting(0.1, "How much surer a statement must be without the default model.", most=1)
    most_doubtful: int = setting(10, "The most candidates that `habits` lists beside the habits.")
    turn_claims: int = setting(3, "The most statements that one prompt gives, apart from declared ones.", least=1)
    echo: float = setting(0.7, "A reply that shares this much with an untrusted turn is not quoted.", most=1)


@dataclass(frozen=True)
class BriefingSettings:
    item_chars: int = setting(360, "A longer memory is cut to this, and read whole on demand.", least=80)
    line_chars: int = setting(120, "In the index, a longer memory is listed by its title.", least=20)
    handoff_chars: int = setting(1500, "A longer handoff keeps its start and its end.", least=80)
    task_hits: int = setting(5, "How many memories a task pulls in.")
    at_hand: int = setting(6, "How many memories of the branch at hand are given in detail.", most=100)
    nearby: int = setting(8, "How many from around that branch are listed by title.", most=100)
    news: int = setting(8, "How many of other agents' new shared memories are listed. 0: no such section.", most=100)
    digest_sessions: int = setting(6, "How many sessions of today and yesterday the digest covers.")
    digest_chars: int = setting(200, "A longer sentence is left out of the digest.", least=20)
    recency: float = setting(0.1, "What being new adds to importance when choosing what to list.", most=1)
    half_life_days: float = setting(30.0, "That addition halves in this time.", least=1)
    project: float = setting(0.05, "What belonging to this project adds to importance.", most=1)


@dataclass(frozen=True)
class SetupSettings:
    block_bytes: int = setting(4000, "The room for invariants in an instruction file. The briefing has the rest.")
    invariant_chars: int = setting(600, "A longer invariant is left to the briefing.", least=40)
    lock_seconds: float = setting(2.0, "How long a change to a client's files waits for another.")


@dataclass(frozen=True)
class HookSettings:
    never_log: tuple[str, ...] = setting(
        (), 'Folders in and under which nothing is logged, as in ["~/clients/p*", "$HOME/journal"].'
    )
    deadline_seconds: float = setting(5.0, "A hook gives up after this long. Clients wait for 10.", least=0.1)
    briefing_tokens: int = setting(2000, "The briefing's budget. Clients cut off more than 2500.", most=2500)
    turn_chars: int = setting(8000, "Of a longer prompt or reply, the start and the end are logged.", least=1000)
    reminders: int = setting(3, "The most memories that one prompt brings in. 0: none.", most=8)
    min_score: float = setting(0.52, "A prompt brings in no memory that scores less.")
    min_share: float = setting(0.85, "Nor one with less than this share of the best score.", most=1)
    min_likeness: float = setting(0.35, "Nor one whose meaning has a lower cosine with the prompt's.", most=1)
    trigger_share: float = setting(0.66, "The share of a trigger's words that a prompt must hold.", least=0.1, most=1)


@dataclass(frozen=True)
class VerifySettings:
    every_seconds: float = setting(300.0, "How often the resident checks a checkout that is in use. 0: never.")
    commits: int = setting(2000, "How far back the history is searched for what is missing.", least=1)
    git_seconds: float = setting(30.0, "How long one git command may take.", least=0.1)


@dataclass(frozen=True)
class JobSettings:
    off: tuple[str, ...] = setting((), 'Jobs that run only when named, as in ["archive"].')
    check_seconds: float = setting(30.0, "How often a background worker looks for due jobs. 0: never.", most=86_400)
    quiet_seconds: float = setting(1.0, "It starts a piece of work after this long without a request,", most=3600)
    patience_seconds: float = setting(20.0, "or after waiting this long for such a pause.", most=3600)
    lease_seconds: float = setting(60.0, "A dead worker's job is free after this long.", least=0.1, most=86_400)
    retry_seconds: float = setting(60.0, "The pause after a job fails. It doubles with each failure in a row,")
    longest_retry_seconds: float = setting(21_600.0, "up to this.")
    leap_days: float = setting(7.0, "A longer leap of the clock ages nothing for this long. 0: at once.", most=36_500)


@dataclass(frozen=True)
class UpkeepSettings:
    archive_days: float = setting(90.0, "A captured memory unused for this long is archived. 0: never.", most=36_500)
    question_days: float = setting(30.0, "How long a doubtful capture waits for review. 0: for ever.", most=36_500)
    tool_days: float = setting(90.0, "How long the log keeps tool events. 0: for ever.", most=36_500)
    said_days: float = setting(0.0, "How long it keeps any turn. 0: for ever.", most=36_500)
    history_days: float = setting(365.0, "How long the feed and routine activity are kept. 0: for ever.", most=36_500)
    links: int = setting(2, "The most links that a new memory gets for naming the same things. 0: none.", most=20)


@dataclass(frozen=True)
class BackupSettings:
    folder: str = setting("", "Where backups go. Empty: backups, beside a SQLite store or in the data folder.")
    every_days: float = setting(7.0, "How often a store that has changed is backed up. 0: only by hand.", most=36_500)
    keep: int = setting(4, "How many are kept, and as many again of what restores replaced.", least=1)
    erase_at_once_mb: float = setting(40.0, "forget erases from backups up to this total size; a job, from more.")


@dataclass(frozen=True)
class ResidentSettings:
    idle_seconds: float = setting(1800.0, "The resident process exits after this long without a request.", least=1)


@dataclass(frozen=True)
class MeilisearchSettings:
    url: str = setting("", "Such as http://127.0.0.1:7700. Empty: not used. Its key goes in ENGRAM_MEILISEARCH_KEY.")
    candidates: int = setting(100, "How many memories it proposes for a misspelt word.", least=1, most=1000)
    credit: float = setting(0.8, "What a word counts for when Meilisearch matched it.", most=1)
    search_seconds: float = setting(0.25, "Recall goes on without it after this long.", least=0.01, most=60)
    retry_seconds: float = setting(30.0, "How long it is left alone after a failure.", least=0.01, most=86_400)
    wait_seconds: float = setting(1.0, "How long forget and closing wait for it to catch up.", most=600)
    request_seconds: float = setting(5.0, "How long any one request to it may take.", least=0.01, most=600)
    write_seconds: float = setting(120.0, "How long it may take to index one batch.", least=1)


@dataclass(frozen=True)
class ServerSettings:
    hosts: tuple[str, ...] = setting((), 'Names that clients reach the server by, as in ["memory.example.org"].')
    request_bytes: int = setting(16_000_000, "The largest request, and the largest MCP message.", least=1000)
    requests_per_second: float = setting(200.0, "What one token may keep up at each server. 0: no limit.")
    burst: int = setting(2000, "How many requests a token may send at once, and all bad tokens together.", least=1)
    refusals_per_second: float = setting(20.0, "How many bad tokens a server looks up in a second. 0: no limit.")
    upload_seconds: float = setting(120.0, "How long a request or a form may take to arrive.", least=0.1)
    receipt_hours: float = setting(24.0, "How long a retried write is recognised.", least=1, most=8760)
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
    model: str = setting("", "The model's name. Empty, for a coding client: its own default.")
    url: str = setting("", "The endpoint, ending in /v1. Empty: the provider's own.")
    key_variable: str = setting("", "The environment variable with the key. Empty: the vendor's, or none with a url.")
    program: str = setting("", "A coding client's path. Empty: it is looked for on PATH.")
    variables: tuple[str, ...] = setting((), 'More of the environment for that client, as in ["GEMINI_API_KEY"].')
    daily_tokens: int = setting(200_000, "The most tokens in a day (UTC), read and written, for the whole store.")
    daily_calls: int = setting(200, "The most calls in a day, failed ones too.")
    input_chars: int = setting(12_000, "The most material in one call.", least=2000)
    turn_chars: int = setting(1200, "Of a longer turn or memory, the start and the end are sent.", least=100)
    output_tokens: int = setting(4000, "The longest answer, with the model's thinking.", least=16)
    seconds: float = setting(120.0, "How long one call may take.", least=0.1, most=3600)
    retries: int = setting(1, "How often a call is repeated after a failure that may pass.", most=5)
    retry_seconds: float = setting(2.0, "The wait before that. A longer Retry-After is a pause instead.", most=60)
    pause_seconds: float = setting(900.0, "How long no call is made after a failure.", most=86_400)
    wait_hours: float = setting(6.0, "How long candidates wait for those of more sessions.", most=8760)
    grounded: float = setting(0.7, "The share of its words that the LLM's summary must take from its source.", most=1)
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
    handoff_days: float = setting(7.0, "An automatic handoff expires after this long.", least=0.01, most=3650)
    trivial_turns: int = setting(6, "A session with fewer turns, tool calls included, and no blocker writes none.")
    every_turns: int = setting(40, "A running session is summarised after this many turns of talk,", least=2, most=400)
    quiet_minutes: float = setting(30.0, "or after this long without one.", most=10_080)
    point_chars: int = setting(200, "The longest point of a summary.", least=40)
    recurs_days: int = setting(3, "What comes up on this many days of a month is proposed as a memory. 0: never.")
    recurs_share: float = setting(0.7, "Two points are the same if they share this much of their words.", most=1)


@dataclass(frozen=True)
class ReviewSettings:
    per_week: int = setting(5, "The most new items brought up in seven days, apart from agents' requests.")
    versions: int = setting(3, "A rule with this many wordings is growing,", least=2)
    growth: float = setting(1.5, "if the last is this many times as long as the first.", least=1)
    flips: int = setting(2, "A rule that went back and forth this many times is flipping.", least=2)
    cluster: int = setting(3, "This many rules on one subject overlap.", least=2)
    similarity: float = setting(0.6, "Rules are on one subject from this cosine up, less for words they share,", most=1)
    shared: float = setting(0.5, "or without the model, if they share this much of the shorter one's words.", most=1)
    projects: int = setting(2, "A rule given in this many projects is proposed for all.", least=2)
    unused_days: float = setting(180.0, "Ask about a memory unused for this long. 0: never.", most=36_500)


@dataclass(frozen=True)
class SkillSettings:
    body_chars: int = setting(2400, "How much of a skill a matching prompt brings in.", least=200, most=6000)
    recurs_sessions: int = setting(3, "Commands that recur in this many sessions of a month are proposed. 0: never.")
    fewest_steps: int = setting(3, "A shorter sequence of commands is not proposed as a skill.", least=2, most=10)


@dataclass(frozen=True)
class Settings:
    store: StoreSettings = field(default_factory=StoreSettings)
    user: UserSettings = field(default_factory=UserSettings)
    encoder: EncoderSettings = field(default_factory=EncoderSettings)
    write: WriteSettings = field(default_factory=WriteSettings)
    judge: JudgeSettings = field(default_factory=JudgeSettings)
    reconcile: ReconcileSettings = field(default_factory=ReconcileSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    recall: RecallSettings = field(default_factory=RecallSettings)
    graph: GraphSettings = field(default_factory=GraphSettings)
    log: LogSettings = field(default_factory=LogSettings)
    capture: CaptureSettings = field(default_factory=CaptureSettings)
    tree: TreeSettings = field(default_factory=TreeSettings)
    briefing: BriefingSettings = field(default_factory=BriefingSettings)
    summaries: SummarySettings = field(default_factory=SummarySettings)
    skills: SkillSettings = field(default_factory=SkillSettings)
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
