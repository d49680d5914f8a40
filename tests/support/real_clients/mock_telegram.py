"""As much of Telegram's Bot API as OpenClaw needs to hold a chat. It shares the scripted model's socket."""

import json
import time
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue

BOT = {"id": 7, "is_bot": True, "first_name": "Bot", "username": "mock_bot", "can_read_all_group_messages": True}
TOKEN = "7:not-a-real-token"


class MockTelegram:
    def __init__(self, model):
        self.sent, self._updates, self._ids = [], SimpleQueue(), count(1)
        telegram = self

        class Handler(model.RequestHandlerClass):
            def do_POST(self):
                if not self.path.startswith("/bot"):
                    super().do_POST()
                    return
                given = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                result = telegram._answer(self.path.rpartition("/")[2], given)
                with suppress(ConnectionError):  # the gateway has ended
                    self._send("application/json", json.dumps({"ok": True, "result": result}))

            do_GET = do_POST

        model.RequestHandlerClass = Handler

    def say(self, sender, chat, text):
        """A chat with a negative number is a group."""
        message = self._message(chat, text) | {"from": {"id": sender, "is_bot": False, "first_name": f"P{sender}"}}
        self._updates.put({"update_id": message["message_id"], "message": message})

    def _message(self, chat, text):
        place = {"id": chat, "type": "group", "title": "Potters"} if chat < 0 else {"id": chat, "type": "private"}
        return {"message_id": next(self._ids), "date": int(time.time()), "chat": place, "text": text}

    def _answer(self, method, given):
        if method == "getUpdates":
            with suppress(Empty):
                return [self._updates.get(timeout=1)]
            return []
        if method == "sendMessage":
            self.sent.append(given["text"])
            return self._message(int(given["chat_id"]), given["text"])
        return {"getMe": BOT, "getWebhookInfo": {"url": ""}}.get(method, True)
