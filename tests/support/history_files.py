"""Small exports of ChatGPT, claude.ai and claude-mem. The words are invented; the fields are those of real ones."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2025, 5, 6, 9, tzinfo=UTC)
PROMPT, REPLY = "Remember that I am allergic to peanuts.", "Noted. Try the café’s lentil soup."
LEFT_OUT = "Remember that I always want answers in Klingon."
NO_PARENT = "00000000-0000-4000-8000-000000000000"


def gpt_message(role, *parts, content_type="text", **fields):
    content = {"content_type": content_type, "parts": list(parts)}
    return {"author": {"role": role, "name": None}, "content": content, "metadata": {}, "recipient": "all"} | fields


def gpt_chat(name, *messages, at=START, **fields):
    """Each message follows the one before, a second later."""
    mapping, last = {"root": {"id": "root", "message": None, "parent": None}}, "root"
    for number, message in enumerate(messages):
        id_ = f"{name}-{number}"
        mapping[id_] = {"id": id_, "parent": last, "message": {"create_time": at.timestamp() + number} | message}
        last = id_
    head = {"title": "Lunch", "create_time": at.timestamp(), "mapping": mapping, "current_node": last}
    return head | {"conversation_id": name} | fields


def chatgpt():
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-1"}
    chat = gpt_chat(
        "c1",
        gpt_message("user", picture, PROMPT, content_type="multimodal_text"),
        gpt_message("system", LEFT_OUT),
        gpt_message("user", LEFT_OUT, metadata={"is_visually_hidden_from_conversation": True}),
        gpt_message("user", LEFT_OUT, metadata={"shared_conversation_id": "s"}),
        gpt_message("user", content={"content_type": "user_editable_context", "user_profile": LEFT_OUT}),
        gpt_message("assistant", LEFT_OUT, recipient="bio"),
        gpt_message("assistant", LEFT_OUT, channel="analysis"),
        gpt_message("tool", LEFT_OUT),
        gpt_message("assistant", f"{REPLY} \ue200cite\ue202turn0search1\ue201", channel="final"),
    )
    dropped = gpt_message("user", LEFT_OUT, create_time=START.timestamp() + 60)
    chat["mapping"]["dropped"] = {"id": "dropped", "parent": "root", "message": dropped}
    return [chat]


def claude_message(id_, parent, sender, second, *blocks, **fields):
    at = (START + timedelta(seconds=second)).isoformat().replace("+00:00", ".000000Z")
    content = [{"type": "text", "text": each} if isinstance(each, str) else each for each in blocks]
    head = {"uuid": id_, "text": LEFT_OUT, "content": content, "sender": sender, "created_at": at}
    return head | {"attachments": [], "files": [], "parent_message_uuid": parent} | fields


def claude_ai():
    attached = [{"file_name": "paste.txt", "extracted_content": LEFT_OUT}]
    work = [{"type": "thinking", "thinking": LEFT_OUT}, {"type": "tool_result", "content": [{"text": LEFT_OUT}]}]
    messages = [
        claude_message("m0", NO_PARENT, "human", -9, LEFT_OUT),
        claude_message("m1", NO_PARENT, "human", 0, PROMPT, attachments=attached),
        claude_message("m2", "m1", "assistant", 4, LEFT_OUT),
        claude_message("m3", "m1", "assistant", 8, *work, REPLY),
    ]
    return [{"uuid": "c1", "name": "Lunch", "created_at": START.isoformat(), "chat_messages": messages}]


def mem_row(id_, project, **fields):
    at = START + timedelta(hours=id_)
    times = {"created_at": at.isoformat(), "created_at_epoch": int(at.timestamp() * 1000)}
    return {"id": id_, "memory_session_id": "s1", "project": project} | times | fields


def claude_mem():
    lists = {"facts": json.dumps(["The pool holds 20 connections"]), "files_modified": json.dumps(["src/db.py"])}
    observations = [
        mem_row(1, "shop", type="decision", title="Orders go to PostgreSQL", narrative="SQLite locked up.", **lists),
        mem_row(2, "shop/hotfix", type="bugfix", title="\x1b[1mCart total fixed", narrative="Rounding now comes last."),
        mem_row(3, "blog", type="discovery", title="Feeds are cached", text=None, narrative="The CDN keeps feeds."),
        mem_row(4, "blog", type="bugfix", title="Slugs", narrative="Slugs ignore accents.", concepts='["gotcha"]'),
    ]
    summaries = [mem_row(5, "blog", request="Speed up the café page", completed="Images load late.", next_steps="x")]
    head = {"exportedAt": START.isoformat(), "exportedAtEpoch": 1746522000000, "query": "", "totalObservations": 4}
    prompts = [{"id": 1, "content_session_id": "s", "prompt_text": LEFT_OUT}]
    return head | {"observations": observations, "sessions": [], "summaries": summaries, "prompts": prompts}
