"""Whose words: what the user typed in a prompt, without what a client, another agent or the clipboard put there."""

import re

from engram.language.frame import without_elements, without_frames

_READ_CHARS = 20_000
# Clients and the tools around them send these where the user's prompt goes.
_NOTICE = re.compile(
    r"<[a-z]+[-_][\w-]+[ >]|\[(?:[A-Z]{3}|Request interrupted|(?i:system|auto|notif|hook|message from))|-{3} [A-Z]{4}"
    r"|(?:\w+ ){0,2}(?:hook (?:feedback|error|blocking|success)|stopped by hook)|Tool loaded\.|Caveat: The messages"
    r"|This session is being continued|Base directory for this skill|Implement the following plan"
    r"|You are (?:an?|the) (?s:.{200})|(?:SYSTEM|System)(?: \w+)?:|Another \w+ (?:session|agent) sent"
)
# A notice that says what it is, on any line. It runs to the end.
_DECLARED_NOTICE = re.compile(
    r"^[^\w\n]{0,8}+(?:(?:SYSTEM|AUTOMATED|AUTOMATIC|BACKGROUND)[ _-][A-Z]{4}|\w+(?::\w+)? hook (?:feedback"
    r"|blocking|additional)"
    r"|(?<=\[)(?i:system|scheduled|cron|heartbeat|automat|background task)"
    r"|(?i:(?:this is an? )?(?:automat(?:ed|ic)|system|auto-generated) (?:message|noti\w+|reminder))\b ?[^\w\s]"
    r"|[^\n]{0,80}?(?i:not (?:user input|(?:a message |sent |typed )?(?:from|by) the user))[.\])])",
    re.MULTILINE,
)
_SLASH_COMMAND = re.compile(r"(?:/[\w:.-]+|\$engram-\w+)(?:\s+|$)")
_FENCED = re.compile(r"(```|~~~).*?(?:\1|\Z)", re.DOTALL)
_TAG = re.compile(r"<([A-Za-z][\w-]{2,40})(?: [^<>\n]{0,300})?>")
_TERMINAL = re.compile(r"(?:^\$ |[❯➜⏺⎿]).*(?:\n.+)*", re.MULTILINE)
_DOCUMENT = re.compile(r"^ {0,3}(?:#{1,6} |\*\*[^*\n]{3,80}\*\*:? *$)", re.MULTILINE)
_QUOTATION = re.compile(r"\"[^\"]{90,}\"|“[^“”]{90,}”")
_INTRODUCES = re.compile(
    r"\b(?:feedback|comments?|review(?:ers?)?|findings?|errors?|logs?|output|warnings?|report|message|e-?mail|plan"
    r"|says|said|wrote|writes|suggest(?:s|ed|ion)|got (?:this|these)|get this|see this|look at|check|snippet|ticket)\b"
    r"[^:.!?\n]{0,60}:(?=\s)",
    re.IGNORECASE,
)
_OWN_SAYING = re.compile(r"\b(?:i(?:'ve| have| already| just)* (?:said|wrote)|remember|never|always)\b", re.IGNORECASE)
_MACHINE_LINE = re.compile(
    r"\s{4}|\t|\s*+(?:[>|$#{}+│✓✔✖✗⨯]|@@|//|[-=]{3}|at \S+ \(|File \"|Traceback|\d++[:→|]|\[[\w .:-]+\] |=>|\d+\.\d+ )"
    r"|\s*+(?:\[?\d{4}-\d\d-\d\d[T ]\d|\d\d:\d\d:\d\d|(?:FAIL(?:ED)?|ERROR|PASS|WARN(?:ING)?|INFO|DEBUG|npm \w+!)\b)"
    r"|\s*+(?:[\w.]*(?:Error|Exception|Warning)|error|fatal|panic|warning)(?:\[\w+\])?:|\s*+\S+\.\w+:\d"
    r"|.*(?:\S {6,}+\S|[·─=_]{8})|.*(?:[{}]|[)\]\"'];|\) *+:)\s*+$"
)
_WRAP = re.compile(r"(?<=[^\n]{50}[\w,])\n {0,3}(?=[a-z(])")
_AFTERWORD_CHARS = 200


def typed(text: str, *, with_command: bool = False) -> str:
    """The user's own lines. In doubt a line is left out: the log still has it, and what matters is said again."""
    if len(text) > _READ_CHARS:
        text = f"{text[: _READ_CHARS // 2]}\n{text[-_READ_CHARS // 2 :]}"
    text = without_frames(text).replace("\r\n", "\n").replace("\\\n", "\n").replace("’", "'")
    text = without_elements(text, _TAG).strip()
    if _NOTICE.match(text):
        return ""
    if notice := _DECLARED_NOTICE.search(text):
        text = text[: notice.start()]
    if command := _SLASH_COMMAND.match(text):
        text = (f"{command[0].strip('/$ ')} " if with_command else "") + text[command.end() :]
    text = _TERMINAL.sub("", _QUOTATION.sub("\n", _FENCED.sub("\n", _before_pasted(text))))
    lines = [line.rstrip() for line in _WRAP.sub(" ", text).splitlines() if line.strip()]
    output = [number for number, line in enumerate(lines) if _MACHINE_LINE.match(line)]
    # Among a program's lines, those that read like prose are the program's too.
    pasted = range(output[0], output[-1] + 1) if len(output) > 2 else output
    return "\n".join(line for number, line in enumerate(lines) if number not in pasted)


def _before_pasted(text: str) -> str:
    """A document, or what follows "the reviewer says:", runs to the end, unless the user has a last word."""
    introductions = (each for each in _INTRODUCES.finditer(text) if not _is_own(text, each))
    starts = [each.end() for each in [next(introductions, None)] if each]
    starts += [each.start() for each in [_DOCUMENT.search(text)] if each]
    if not starts:
        return text
    own, pasted = text[: min(starts)], text[min(starts) :]
    before, _, last = pasted.strip().rpartition("\n\n")
    is_afterword = before and len(last) <= _AFTERWORD_CHARS and (last[0].islower() or last.endswith("?"))
    return f"{own}\n{last}" if is_afterword else own


def _is_own(text: str, introduction: re.Match[str]) -> bool:
    return bool(_OWN_SAYING.search(text, max(introduction.start() - 30, 0), introduction.end()))
