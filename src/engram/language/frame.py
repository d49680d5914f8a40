"""The frame around text that Engram injects, by which it is recognised and never captured again."""

import re

OPENING = "<engram-briefing>"
CLOSING = "</engram-briefing>"
# A client may escape the angle brackets of what it injects.
_LEFT, _RIGHT = "(?:<|&lt;)", "(?:>|&gt;)"
_FRAME_TAG = re.compile(rf"{_LEFT}(?=[\s/]*+(?:engram-briefing|system-reminder|hook_context))", re.IGNORECASE)
_FRAMED = re.compile(
    rf"{_LEFT}engram-briefing{_RIGHT}\r?\n.*?(?:{_LEFT}/engram-briefing{_RIGHT}|\Z)",
    re.DOTALL,
)
_INSTRUCTION_BLOCK = re.compile(r"<!-- engram:begin \w* ?-->(?:(?!<!-- engram:).)*+<!-- engram:end -->", re.DOTALL)
_CLIENT_TEXT = re.compile(r"<(hook_context|system[-_](?:reminder|instructions?))>.*?(?:</\1>|\Z)", re.DOTALL)
_NOT_TYPED = ("<task-notification>", "<command-name>", "<local-command-", "<session_context>", "<teammate-message")
ITEM_CHARS = 360  # a longer memory is cut to this for an agent, who can read it whole on demand


def framed(body: str) -> str:
    """The body in its frame. Tags that could close this frame or a client's are defused, which never adds a byte."""
    return f"{OPENING}\n{_FRAME_TAG.sub('[', body)}\n{CLOSING}"


def without_frames(text: str) -> str:
    """The text without any briefing that it quotes, whole or cut short."""
    return _FRAMED.sub("", text)


def as_typed(prompt: str) -> str:
    """What the user typed, without what the client or Engram put around it."""
    text = without_frames(_CLIENT_TEXT.sub("", prompt)).strip()
    return "" if text.startswith(_NOT_TYPED) else text


def without_elements(text: str, opening: re.Pattern[str], longest: int | None = None) -> str:
    """Without the closed elements whose opening tag fits the pattern. Its group is the tag's name."""
    last_closed = {tag[1]: tag.start() for tag in re.finditer(r"</([\w-]++)>", text)}
    kept, resume = [], 0
    for tag in opening.finditer(text):
        if tag.start() >= resume and last_closed.get(tag[1], 0) >= tag.end():
            closing = f"</{tag[1]}>"
            if (end := text.find(closing, tag.end(), longest and tag.end() + longest + len(closing))) >= 0:
                kept.append(text[resume : tag.start()])
                resume = end + len(closing)
    return "".join(kept) + text[resume:]


def without_instruction_block(text: str) -> str:
    """The text without the block that set-up put in it. Its line breaks stay, so that line numbers still match."""
    return _INSTRUCTION_BLOCK.sub(lambda block: "\n" * block[0].count("\n"), text)
