"""Downloading a model, from a hub on loopback that redirects large files to a store as the real one does."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engram import ModelError
from engram.core.settings import EncoderSettings
from engram.language.source import download_model, find_model

COMMIT = "c0ffee" * 6 + "0123"
FILES = {
    "onnx/model.onnx": b"weights" * 100,
    "tokenizer.json": b"{}",
    "1_Pooling/config.json": b'{"pooling_mode_cls_token": true}',
}
SETTINGS = EncoderSettings(model="acme/tiny")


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
            return self.answer(404)
        if name.endswith(".onnx"):
            store = f"http://localhost:{self.server.server_port}/store/a/b/c/{name}"
            checksum = hashlib.sha256(content).hexdigest()
            return self.answer(302, b"", {"X-Repo-Commit": COMMIT, "X-Linked-ETag": f'"{checksum}"', "Location": store})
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


def test_a_model_arrives_with_its_configuration_where_the_hubs_client_finds_it(hub, tmp_path):
    from huggingface_hub import scan_cache_dir, try_to_load_from_cache

    files = download_model(SETTINGS)
    assert (files.onnx.read_bytes(), files.pooling) == (FILES["onnx/model.onnx"], "cls")
    assert try_to_load_from_cache("acme/tiny", "onnx/model.onnx", tmp_path / "hub") == str(files.onnx)
    assert scan_cache_dir(tmp_path / "hub").warnings == []


def test_a_file_that_arrives_damaged_is_not_kept(hub, tmp_path):
    hub.spoil = lambda content: content[::-1]
    with pytest.raises(ModelError, match="arrived damaged"):
        download_model(SETTINGS)
    assert (find_model(SETTINGS), [*tmp_path.rglob("*.partial")]) == (None, [])


def test_downloading_again_replaces_a_damaged_copy(hub):
    download_model(SETTINGS).onnx.write_bytes(b"rot")
    assert download_model(SETTINGS).onnx.read_bytes() == FILES["onnx/model.onnx"]


def test_the_saved_token_goes_to_a_hub_that_insists_and_not_to_its_store(hub, tmp_path):
    hub.token = "hf_notarealtoken"
    with pytest.raises(ModelError, match="HF_TOKEN"):
        download_model(SETTINGS)
    (tmp_path / "token").write_text(f"{hub.token}\n")
    download_model(SETTINGS)
    assert set(hub.store_saw) == {None}


def test_an_unknown_model_and_the_offline_switch_are_named(hub, monkeypatch):
    with pytest.raises(ModelError, match="no ONNX file"):
        download_model(EncoderSettings(model="acme/other"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        download_model(SETTINGS)
