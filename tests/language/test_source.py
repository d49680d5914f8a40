"""Downloading a model, from a hub on loopback that redirects large files to a store as the real one does."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engram.core.settings import EncoderSettings
from engram.language.source import find_model

pytestmark = pytest.mark.one_database

COMMIT = "c0ffee" * 6 + "0123"
FILES = {
    "onnx/model.onnx": b"weights" * 100,
    "tokenizer.json": b"{}",
    "1_Pooling/config.json": b'{"pooling_mode_cls_token": true}',
}
SETTINGS = EncoderSettings(model="acme/tiny")
# In a process of its own, since the hub's client reads the environment once.
DOWNLOAD = """
import sys
from engram import ModelError
from engram.core.settings import EncoderSettings
from engram.language.source import download_model
try:
    download_model(EncoderSettings(model=sys.argv[1]))
except ModelError as error:
    sys.exit(str(error))
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.split("/", 5)[-1]
        content, is_store = FILES.get(name), self.path.startswith("/store/")
        if is_store:
            self.server.store_saw.append(self.headers["Authorization"])
            return self.answer(200, self.server.spoil(content), {"ETag": f'"{"f" * 64}"'})
        if self.server.token and self.headers["Authorization"] != f"Bearer {self.server.token}":
            return self.answer(401)
        if content is None or not self.path.startswith("/acme/tiny/resolve/"):
            return self.answer(404, b"", {"X-Error-Code": "EntryNotFound"})
        if name.endswith(".onnx"):
            store = f"http://localhost:{self.server.server_port}/store/a/b/c/{name}"
            linked = {"X-Linked-ETag": f'"{hashlib.sha256(content).hexdigest()}"', "X-Linked-Size": len(content)}
            return self.answer(302, b"", {"X-Repo-Commit": COMMIT, **linked, "Location": store})
        blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
        return self.answer(200, content, {"X-Repo-Commit": COMMIT, "ETag": f'W/"{blob}"'})

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def answer(self, status, content=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(content)), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.token, server.spoil, server.store_saw = None, lambda content: content, []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.delenv("HF_HUB_CACHE", raising=False)
        monkeypatch.delenv("HF_HUB_OFFLINE")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def download(hub, python):
    """Returns all that the download printed, which is the error if there was one."""
    return lambda model="acme/tiny", **env: python("-c", DOWNLOAD, model, env=env).stderr


def test_a_model_arrives_quietly_with_its_configuration_and_replaces_a_damaged_copy(download):
    assert download() == ""
    files = find_model(SETTINGS)
    assert (files.network.read_bytes(), files.pooling) == (FILES["onnx/model.onnx"], "cls")
    files.network.write_bytes(b"rot")
    assert (download(), files.network.read_bytes()) == ("", FILES["onnx/model.onnx"])


def test_a_mirror_without_onnx_files_gives_the_weights(download, monkeypatch):
    monkeypatch.delitem(FILES, "onnx/model.onnx")
    monkeypatch.setitem(FILES, "model.safetensors", b"weights")
    assert download() == ""
    assert find_model(SETTINGS).network.name == "model.safetensors"


def test_a_file_that_arrives_damaged_is_not_kept(hub, download, tmp_path):
    hub.spoil = lambda content: content[::-1]
    assert "arrived damaged" in download()
    assert (find_model(SETTINGS), [*tmp_path.glob("hub/*/blobs/*")]) == (None, [])


def test_the_saved_token_goes_to_a_hub_that_insists_and_not_to_its_store(hub, download, tmp_path):
    hub.token = "hf_notarealtoken"
    assert "HF_TOKEN" in download()
    (tmp_path / "token").write_text(f"{hub.token}\n")
    assert (download(), set(hub.store_saw)) == ("", {None})


def test_an_unknown_model_the_offline_switch_and_a_hub_that_is_away_are_named(hub, download):
    assert "no ONNX file" in download("acme/other")
    assert "HF_HUB_OFFLINE" in download(HF_HUB_OFFLINE="1")
    hub.shutdown()
    hub.server_close()
    assert download().startswith("Cannot download the model acme/tiny (ConnectError)")
