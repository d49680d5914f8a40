"""Every threshold, with its default and its meaning. Each class is a table of the settings file."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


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
class SearchSettings:
    passage_chars: int = setting(800, "Longer texts are indexed in passages of at most this size.", least=100)
    excerpt_chars: int = setting(400, "About how much of a long text a hit shows.", least=40)
    query_chars: int = setting(2000, "Of a longer query, the start and the end are used.", least=20)
    query_words: int = setting(48, "Of a query with more words, the rarest are used.", least=1)
    nearest: int = setting(400, "How many passages the search by meaning proposes.", least=1)
    exact_up_to: int = setting(1_000_000, "With more passages than this to search, PostgreSQL's HNSW index is used.")
    typo_credit: float = setting(0.9, "What a word counts for when matched by near spelling. 0: off.", most=1)
    part_credit: float = setting(0.5, "What an identifier counts for when only its parts match.", most=1)
    expansion_credit: float = setting(0.8, "What a longer form of a short query's word counts for. 0: off.", most=1)
    vague_words: int = setting(3, "A query with at most this many telling words is expanded.")
    weak_word: float = setting(0.15, 'The weight of words such as "thing" and "know".', most=1)


@dataclass(frozen=True)
class RecallSettings:
    shortlist: int = setting(32, "How many passages are compared with the query word by word.", least=1)
    late: float = setting(0.5, "Weight of the word-by-word comparison.")
    opening: float = setting(0.28, "Weight of the same with the title and first words only.")
    meaning: float = setting(0.13, "Weight of the sentence vectors' similarity.")
    keywords: float = setting(0.09, "Weight of BM25.")
    rough_keywords: float = setting(0.6, "Weight of BM25 against meaning when the shortlist is drawn up.")
    kind_credit: float = setting(0.7, 'What "decided" counts for in a decision that lacks the word.', most=1)
    min_evidence: float = setting(0.66, "With less evidence than this, recall in a small store returns nothing.")
    chance: float = setting(0.097, "How much that bar rises whenever the store grows by a factor of e.")
    min_share: float = setting(0.6, "Hits with less than this share of the best one's relevance are left out.", most=1)
    date: float = setting(0.25, "The boost for a memory from the period that the query names.")
    importance: float = setting(0.03, "The largest boost for importance, as a share of relevance.", most=0.2)
    confidence: float = setting(0.02, "The largest boost for confidence.", most=0.2)
    recency: float = setting(0.02, "The largest boost for being recent.", most=0.2)
    newer: float = setting(0.15, "The largest boost for being newer than a hit on the same subject.", most=0.2)
    same_subject: float = setting(0.7, "Two memories are on the same subject from this cosine up.", most=1)
    use: float = setting(0.01, "The largest boost for being used.", most=0.2)
    half_life_days: float = setting(90.0, "The recency boost halves in this time.", least=1)
    alike: float = setting(0.95, "Hits more similar than this to a better one move behind the rest.", most=1)


@dataclass(frozen=True)
class GraphSettings:
    lift: float = setting(0.08, "The largest boost for a neighbour of the best hit. 0: none.", most=0.2)
    everywhere: int = setting(12, "An entity in more memories than this relates nothing.", least=2, most=1000)
    everywhere_share: float = setting(0.3, "Nor does one in more than this share of them.", least=0.01, most=1)

    def most_holders(self, memories: int) -> int:
        return min(self.everywhere, max(2, int(self.everywhere_share * memories)))


@dataclass(frozen=True)
class LogSettings:
    shortlist: int = setting(100, "How many passages are compared with the query word by word.", least=1)
    min_relevance: float = setting(0.15, "A search of the log returns nothing when no turn is this relevant.")
    speaker_word: float = setting(0.02, "The weight of a query word that is a speaker's name.", most=1)
    late: float = setting(0.27, "Weight of the word-by-word comparison.")
    meaning: float = setting(0.11, "Weight of the sentence vectors' similarity.")
    keywords: float = setting(0.02, "Weight of BM25.")
    answer: float = setting(0.22, "Weight of what the turn before adds to the match, if it asks something.")
    previous: float = setting(0.09, "Weight of the meaning of the turn before.")
    window: float = setting(0.06, "Weight of the query's words within two turns either side.")
    window_late: float = setting(0.17, "Weight of the word-by-word comparison with the turns around.")
    session: float = setting(0.05, "Weight of the whole session's BM25.")
    session_meaning: float = setting(0.12, "Weight of the session's closest turn by meaning.")
    session_late: float = setting(0.17, "Weight of the word-by-word comparison with the whole session.")
    kinship: float = setting(0.27, "Weight of the session's likeness to the best other sessions.")
    commonplace: float = setting(-0.08, "Weight of being like all the other candidates.", least=-1)
    speaker: float = setting(0.13, "For a turn by someone whom the query names.")
    date: float = setting(0.22, "For a turn in, or soon after, the period that the query names.")
    question: float = setting(-0.025, "For a turn that ends in a question.", least=-1)
    first_person: float = setting(0.02, "For a turn in which speakers tell of themselves.")
    time: float = setting(0.02, "For a turn that says when something happened.")
    time_asked: float = setting(0.085, "The same again, if the query asks when.")
    user: float = setting(0.1, "For a turn by the user.")


@dataclass(frozen=True)
class WriteSettings:
    confidence: float = setting(0.9, "The confidence of a memory that the user gives.", most=1)
    agent_confidence: float = setting(0.7, "The confidence of a memory that an agent gives.", most=1)
    untrusted_confidence: float = setting(0.3, "The confidence of untrusted text.", most=1)
    importance: float = setting(0.5, "The importance of a memory that states none.", most=1)
    rule_importance: float = setting(0.8, "The same for identity, feedback and blockers.", most=1)
    title_chars: int = setting(80, "The longest title that Engram makes.", least=20)
    near_match: float = setting(0.5, "forget names memories that hold this share of its words.", most=1)
    quote_share: float = setting(0.7, "An agent's claim is the user's if its quote has this share of it.", most=1)
    quote_hours: float = setting(12.0, "How long an agent may quote a turn as the user's word. 0: never.", most=8760)
    echo: float = setting(0.6, "forget blanks logged sentences that share this much with the memory.", most=1)


@dataclass(frozen=True)
class JudgeSettings:
    same: float = setting(0.6, "From this probability up, a rewording is folded into the stored memory.", most=1)
    reworded: float = setting(0.65, "The same for a looser rewording, which becomes the next version.", most=1)
    replaces: float = setting(0.75, "From this probability up, a change supersedes with nobody asked.", most=1)
    paraphrased: float = setting(0.75, "With the encoder, from here up a free paraphrase is merged too.", most=1)
    surely_replaces: float = setting(0.8, "With the encoder, from here up a change in any words supersedes.", most=1)
    conflicts: float = setting(0.16, "From this probability of a change up, both are kept as a conflict.", most=1)
    look_closer: float = setting(0.8, "From this cosine up, a pair is always compared word by word.", most=1)
    dismissed: float = setting(0.06, "Otherwise it is not, if a first look gives it less chance than this.", most=1)
    note_replaces: float = setting(0.6, "How close a long note must be to one that it says it replaces.")
    note_referred: float = setting(0.34, "The same, for the two to be kept as a conflict.")
    note_conflicts: float = setting(0.5, "How close two long notes must be to conflict without saying so.")


@dataclass(frozen=True)
class ReconcileSettings:
    candidates: int = setting(8, "How many look-alikes a new memory is compared with.", least=1, most=100)
    bulk: int = setting(512, "A write of more items than this finds look-alikes by keyword only.")
    bulk_candidates: int = setting(3, "How many look-alikes each item of such a write meets.", least=1, most=100)
    cold_up_to: int = setting(5000, "In a larger store, a process's first write finds look-alikes by keyword only.")
    min_similarity: float = setting(0.25, "A look-alike has at least this cosine with the new memory,", most=1)
    min_shared: float = setting(0.4, "or shares this much of the shorter one's words.", most=1)
    close: float = setting(0.55, "Past the best two, a look-alike needs this mean of cosine and shared words.", most=1)
    aligned: int = setting(2, "How many look-alikes are encoded again, to be compared word by word.", most=8)
    conflicts: int = setting(3, "The most conflicts that one write returns.")
    strong: float = setting(0.5, "A conflict of this strength is marked in briefings and goes to the inbox.", most=1)
    strengthen: float = setting(0.3, "The share of a memory's doubt that an independent repeat removes.", most=1)
    sitting_hours: float = setting(6.0, "Repeats with no source count as one within this time.", most=8760)
    turn_sentences: int = setting(8, "How many sentences of a user's turn are checked against memories. 0: none.")


@dataclass(frozen=True)
class CaptureSettings:
    enabled: bool = setting(True, "Whether memories are distilled from the log. If not, turns wait.")
    after_turns: int = setting(40, "The gate opens when this many turns wait,", least=1)
    after_minutes: float = setting(30.0, "or when one has waited this long, or its session ends.", most=525_600)
    stretch_turns: int = setting(60, "How many turns of a session are distilled together.", least=1, most=1000)
    sure: float = setting(0.65, "A claim with less confidence goes to the review inbox.", most=1)
    sure_in_report: float = setting(0.9, "What a claim needs in a reply that follows edits of files.", most=1)
    outright: float = setting(0.9, "The confidence in a user's request to remember, or always-or-never rule.", most=1)
    doubtful: float = setting(0.45, "A sentence with less of a chance to matter is dropped.", most=1)
    caution: float = setting(0.1, "How much surer a claim must be without the default model.", most=1)
    most_doubtful: int = setting(10, "The most doubtful claims that wait in the inbox. 0: they are dropped.")
    turn_claims: int = setting(3, "The most claims that one turn gives without an LLM.", least=1)
    echo: float = setting(0.7, "An assistant's claim that shares this much with a memory is an echo.", most=1)


@dataclass(frozen=True)
class TreeSettings:
    largest: int = setting(24, "A branch with more memories of its own than this is split.", least=4)
    smallest: int = setting(3, "A branch with fewer is merged into its neighbours.", least=1)
    fan_out: int = setting(15, "The most branches that the sorting makes under one.", least=3, most=100)
    min_similarity: float = setting(0.35, "A memory with a lower cosine to every branch stays above them.", most=1)
    min_shared: float = setting(0.12, "The same when memories are sorted by their words.", most=1)
    llm_summaries: int = setting(5, "How many branches of a scope an LLM sums up in one run. 0: none.")
    summary_chars: int = setting(140, "The longest such summary.", least=20)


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
    digest_chars: int = setting(140, "The longest quotation from the log in the digest.", least=20)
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
    never_log: tuple[str, ...] = setting((), 'Folders in and under which nothing is logged, as in ["~/clients"].')
    deadline_seconds: float = setting(5.0, "A hook gives up after this long. Clients wait for 10.", least=0.1)
    briefing_tokens: int = setting(2000, "The briefing's budget. Clients cut off more than 2500.", most=2500)
    turn_chars: int = setting(8000, "Of a longer prompt or reply, the start and the end are logged.", least=1000)
    reminders: int = setting(3, "The most memories that one prompt brings in. 0: none.", most=8)
    min_score: float = setting(0.52, "A prompt brings in no memory that scores less.")
    min_share: float = setting(0.85, "Nor one with less than this share of the best score.", most=1)
    min_likeness: float = setting(0.35, "Nor one whose meaning has a lower cosine with the prompt's.", most=1)
    trigger_share: float = setting(0.66, "The share of a trigger's words that a prompt must hold.", least=0.1, most=1)


@dataclass(frozen=True)
class CorrectionSettings:
    at_a_tool: int = setting(3, "The most corrections that one tool call brings in. 0: none.", most=8)
    most_rules: int = setting(2000, "How many rules, by importance, are compared with a call, a plan or a diff.")
    repeat_seconds: float = setting(60.0, "A correction that is given again sooner does not count as repeated.")
    restated_share: float = setting(0.6, "How much of a rule a logged sentence must say to repeat it.", most=1)
    raise_share: float = setting(0.3, "How much of the way to an importance of 1 a repeat takes a rule.", most=1)
    passages: int = setting(40, "How many sentences or added lines `check` searches by meaning.")
    min_match: float = setting(0.45, "The least mean of search score and cosine for `check` to list by meaning.")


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


@dataclass(frozen=True)
class LlmSettings:
    provider: str = setting(
        "", "Empty: no LLM is called.", choices=("", "openai", "ollama", "anthropic", "claude", "codex", "gemini")
    )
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
    wait_hours: float = setting(6.0, "How long turns wait for it before the rules distil them.", most=8760)
    grounded: float = setting(0.7, "The share of its words that the LLM's text must take from its source.", most=1)
    distil: bool = setting(True, "It distils turns into memories.")
    summaries: bool = setting(True, "It writes summaries.")
    conflicts: int = setting(10, "The most conflicts that it is asked about in one run. 0: none.")
    expand_seconds: float = setting(1.5, "How long a vague recall that found nothing waits for it. 0: off.", most=60)

    @property
    def is_client(self) -> bool:
        return self.provider in ("claude", "codex", "gemini")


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
