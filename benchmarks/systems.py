"""The systems whose speed is measured. Each is imported only in its own worker, under its own interpreter."""

import os
import shutil
import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path

BATCH = 1000
REMEMBERED = 20_000
"""Engram gets this many texts through `remember`, and the rest in bulk."""
LIMIT = 5
STOP_WORDS = (
    "i me my myself we our ours you your yours he him his she her hers it its they them their what which who whom this "
    "that these those am is are was were be been being have has had having do does did doing a an the and but if or "
    "because as until while of at by for with about against between into through during before after above below to "
    "from up down in out on off over under again then once here there when where why how all any both each few more "
    "most other some such no nor not only own same so than too very s t can will just don should now d ll m re ve"
)


class System:
    """A store at a location, which is a folder unless the system also takes URLs."""

    distribution: str

    @classmethod
    def prepare(cls, model: str | None) -> str:
        """Put the encoder's files where the system looks for them, and return the system's version."""
        if model:
            cls.place_model(Path(model))
        return version(cls.distribution)

    @staticmethod
    def place_model(model: Path) -> None:
        raise NotImplementedError

    @staticmethod
    def cold_command(location: str, query: str) -> list[str]:
        """One search in a new process."""
        raise NotImplementedError

    def fill(self, texts: list[str]) -> None:
        for text in texts:
            self.write(text)

    def write(self, text: str) -> None:
        raise NotImplementedError

    def search(self, query: str) -> int:
        """How many hits there were."""
        raise NotImplementedError

    def close(self) -> None:
        pass


class EngramSystem(System):
    distribution = "engram-agent"

    def __init__(self, location: str) -> None:
        from engram import Engram

        self.memory = Engram(store=self._store(location), project=None)

    @staticmethod
    def _store(location: str) -> str:
        return location if "://" in location else str(Path(location, "engram.db"))

    @classmethod
    def cold_command(cls, location: str, query: str) -> list[str]:
        return [sys.executable, "-m", "engram", "recall", query, "--store", cls._store(location)]

    def fill(self, texts: list[str]) -> None:
        from benchmarks.stores import add_in_bulk

        if self.memory.list(limit=1):
            raise RuntimeError("The store already holds memories. Give an empty one.")
        first, actions = texts[:REMEMBERED], Counter()
        for start in range(0, len(first), BATCH):
            items = [{"text": text, "key": f"note-{n}"} for n, text in enumerate(first[start : start + BATCH], start)]
            actions.update(str(result.action) for result in self.memory.remember_many(items, reconcile=False))
        self.memory.index()
        if actions["created"] < 0.99 * len(first):
            raise RuntimeError(f"The store is smaller than {len(first):,}: {dict(actions)}. Give more distinct texts.")
        self.memory.run(add_in_bulk, texts[REMEMBERED:])

    def write(self, text: str) -> None:
        self.memory.remember(text)

    def search(self, query: str) -> int:
        return len(self.memory.recall(query, limit=LIMIT))

    def encode(self, query: str) -> None:
        """The tokenizer and the model alone, with none of Engram's code around them."""
        import numpy as np

        encoder = self.memory.backend.runtime.encoders.get()
        ids = np.array([encoder._tokenizer.encode(query).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        encoder._session.run(None, feed)

    def close(self) -> None:
        self.memory.close()


class Mem0(System):
    distribution = "mem0ai"

    def __init__(self, location: str) -> None:
        from mem0 import Memory

        qdrant = {"path": f"{location}/qdrant", "embedding_model_dims": 384, "on_disk": True}
        self.memory = Memory.from_config(
            {
                "embedder": {"provider": "fastembed", "config": {"model": "sentence-transformers/all-MiniLM-L6-v2"}},
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "llm": {"provider": "lmstudio"},  # required, but never called
                "history_db_path": f"{location}/history.db",
            }
        )

    @staticmethod
    def place_model(model: Path) -> None:
        from fastembed.sparse.bm25 import supported_languages

        def snapshot(name: str) -> Path:
            folder, revision = Path(os.environ["FASTEMBED_CACHE_PATH"], f"models--Qdrant--{name}"), "0" * 40
            (folder / "refs").mkdir(parents=True)
            (folder / "refs" / "main").write_text(revision)
            return folder / "snapshots" / revision

        shutil.copytree(model, snapshot("all-MiniLM-L6-v2-onnx"))
        (bm25 := snapshot("bm25")).mkdir(parents=True)
        (bm25 / "config.json").write_text("{}")
        for language in supported_languages:
            (bm25 / f"{language}.txt").write_text(STOP_WORDS.replace(" ", "\n") if language == "english" else "")

    @staticmethod
    def cold_command(location: str, query: str) -> list[str]:
        script = (
            "import sys; from benchmarks.systems import Mem0; m = Mem0(sys.argv[1]); m.search(sys.argv[2]); m.close()"
        )
        return [sys.executable, "-c", script, location, query]

    def write(self, text: str) -> None:
        if not self.memory.add(text, user_id="user", infer=False)["results"]:
            raise RuntimeError("mem0 stored nothing")

    def search(self, query: str) -> int:
        return len(self.memory.search(query, top_k=LIMIT, filters={"user_id": "user"})["results"])

    def close(self) -> None:
        self.memory.vector_store.client.close()


class MemPalace(System):
    """Its MCP tools, called as functions, so that no time for transport counts against it."""

    distribution = "mempalace"

    def __init__(self, location: str) -> None:
        self.location = os.environ["MEMPALACE_PALACE_PATH"] = location
        from mempalace import mcp_server

        self.tools = mcp_server

    @staticmethod
    def place_model(model: Path) -> None:
        shutil.copytree(model, Path.home() / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx")

    @staticmethod
    def cold_command(location: str, query: str) -> list[str]:
        return [sys.executable, "-m", "mempalace", "--palace", location, "search", query]

    def fill(self, texts: list[str]) -> None:
        """Its own write pads each text to 256 tokens. Without padding, the same vectors take a tenth of the time."""
        from chromadb.utils.embedding_functions import ONNXMiniLM_L6_V2
        from mempalace.palace import get_collection

        first, *rest = texts
        self.write(first)
        drawers, encode = get_collection(self.location), ONNXMiniLM_L6_V2(["CPUExecutionProvider"])
        encode.tokenizer.no_padding()
        metadata = drawers.get(limit=1, include=["metadatas"])["metadatas"][0]
        for start in range(0, len(rest), BATCH):
            batch = rest[start : start + BATCH]
            drawers.upsert(
                ids=[f"drawer_{start + n}" for n in range(len(batch))],
                documents=batch,
                metadatas=[metadata] * len(batch),
                embeddings=[encode([text])[0].tolist() for text in batch],
            )

    def write(self, text: str) -> None:
        if not (result := self.tools.tool_add_drawer("notes", "general", text)).get("success"):
            raise RuntimeError(f"MemPalace stored nothing: {result}")

    def search(self, query: str) -> int:
        if "error" in (result := self.tools.tool_search(query, limit=LIMIT)):
            raise RuntimeError(f"MemPalace could not search: {result}")
        return len(result["results"])


SYSTEMS: dict[str, type[System]] = {"Engram": EngramSystem, "mem0": Mem0, "MemPalace": MemPalace}
