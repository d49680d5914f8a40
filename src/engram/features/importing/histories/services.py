"""What the user and the assistant said in a conversation of ChatGPT or claude.ai, along the branch that was kept."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from engram.clients.common.json_values import Record, name_in, object_in, objects_in, string_in
from engram.core.kinds import Role
from engram.features.importing.transcripts.reading import moment_in
from engram.language.frame import without_elements

_SPEAKERS = {"user": Role.USER, "human": Role.USER, "assistant": Role.ASSISTANT}
_CITATION = re.compile(r" ?(?:\ue200[^\ue200\ue201]{0,500}+\ue201|【[^【】†]{0,20}+†[^【】]{0,200}+】)|[\ue200-\ue206]")
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]{0,50}+", ?"([^"]{1,200}+)"[^\ue200\ue201]{0,300}+\ue201')
_PLACEHOLDER = re.compile(r"(?:```\n)?This block is not supported on your current device yet\.(?:\n```)?")
_THOUGHT = re.compile(r"<(antThinking)>")
_NO_PARENT = "00000000-0000-4000-8000-000000000000"


class Message(NamedTuple):
    role: Role
    id: str
    time: object
    text: str


class Conversation(NamedTuple):
    service: str
    id: str
    started: object
    messages: list[Message]
    is_private: bool = False
    """The user told the service not to remember it."""


def read_conversation(record: Record) -> Conversation:
    """Raises `ValueError` with the cause."""
    if isinstance(record.get("mapping"), dict):
        id_ = name_in(record.get("conversation_id")) or name_in(record.get("id"))
        is_private = bool(record.get("is_do_not_remember") or record.get("is_temporary_chat"))
        return Conversation("ChatGPT", id_, record.get("create_time"), list(_of_chatgpt(record)), is_private)
    if isinstance(record.get("chat_messages"), list):
        id_, is_private = name_in(record.get("uuid")), bool(record.get("is_temporary"))
        return Conversation("claude.ai", id_, record.get("created_at"), list(_of_claude(record)), is_private)
    raise ValueError('This is no conversation of ChatGPT or claude.ai: it has neither "mapping" nor "chat_messages"')


def _of_chatgpt(record: Record) -> Iterator[Message]:
    nodes = {id_: object_in(node) for id_, node in record["mapping"].items()}
    messages = {id_: object_in(node.get("message")) for id_, node in nodes.items()}
    parents = {id_: string_in(node.get("parent")) for id_, node in nodes.items()}
    times = {id_: each.get("create_time") for id_, each in messages.items()}
    for id_ in _kept_branch(parents, times, record.get("current_node")):
        if not (message := messages[id_]):
            continue
        if not (author := name_in(object_in(message.get("author")).get("role"))):
            raise ValueError("A message has no author, so this is not a conversation as ChatGPT exports it")
        if (role := _SPEAKERS.get(author)) and _was_said(message, role):
            text = "\n\n".join(filter(None, map(_words_in, _parts_of(object_in(message.get("content"))))))
            yield Message(
                role, id_, times[id_], _CITATION.sub("", _ENTITY.sub(r"\1", text)) if author != "user" else text
            )


def _was_said(message: Record, role: Role) -> bool:
    """Custom instructions pass as the user's messages, and so do a stranger's in a shared chat that was continued."""
    about = object_in(message.get("metadata"))
    is_hidden = about.get("is_visually_hidden_from_conversation") or about.get("is_user_system_message")
    is_for_a_tool = message.get("recipient") not in (None, "all") or message.get("channel") not in (None, "final")
    return not (is_hidden or about.get("shared_conversation_id") or (is_for_a_tool and role is not Role.USER))


def _parts_of(content: Record) -> list[object]:
    parts = content.get("parts")
    return parts if content.get("content_type") in ("text", "multimodal_text") and isinstance(parts, list) else []


def _words_in(part: object) -> str:
    """What was typed or spoken. The other parts are pictures and files."""
    is_spoken = object_in(part).get("content_type") == "audio_transcription"
    return string_in(object_in(part).get("text") if is_spoken else part)


def _of_claude(record: Record) -> Iterator[Message]:
    listed = objects_in(record["chat_messages"])
    if len(listed) < len(record["chat_messages"]) or not all(name_in(each.get("sender")) for each in listed):
        raise ValueError("A message has no sender, so this is not a conversation as claude.ai exports it")
    messages = {name_in(each.get("uuid")) or str(number): each for number, each in enumerate(listed)}
    # Older exports name no parents.
    parents = {
        id_: named if (named := name_in(messages[id_].get("parent_message_uuid"))) in messages else before
        for before, id_ in pairwise(["", *messages])
    } | {id_: "" for id_, each in messages.items() if each.get("parent_message_uuid") == _NO_PARENT}
    times = {id_: each.get("created_at") for id_, each in messages.items()}
    for id_ in _kept_branch(parents, times, record.get("current_leaf_message_uuid")):
        if role := _SPEAKERS.get((message := messages[id_])["sender"]):
            # Its own `text` has the model's thoughts too.
            blocks = objects_in(message.get("content")) or [{"type": "text", "text": message.get("text")}]
            text = "\n\n".join(string_in(each.get("text")).strip() for each in blocks if each.get("type") == "text")
            text = text if role is Role.USER else without_elements(_PLACEHOLDER.sub("", text), _THOUGHT)
            yield Message(role, id_, times[id_], text)


def _kept_branch(parents: Mapping[str, str], times: Mapping[str, object], current: object) -> list[str]:
    """An edited prompt or a reply made anew starts a branch. Unless the export names the one in use, the newest is."""

    def seconds(id_: str) -> float:
        return moment.timestamp() if (moment := moment_in(times[id_])) else 0

    if (here := string_in(current)) not in parents:
        inner = set(parents.values())
        here = max(reversed([id_ for id_ in parents if id_ not in inner] or [*parents]), key=seconds, default="")
    branch: dict[str, None] = {}
    while here in parents:
        if here in branch:
            raise ValueError("The messages of this conversation lead in a circle")
        branch[here], here = None, parents[here]
    return list(reversed(branch))
