"""Scratch homes for the systems: no settings of the user's, no telemetry, and the same encoder."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from huggingface_hub import constants, hf_hub_download

from benchmarks.stores import write_settings
from benchmarks.worker import Launcher

ENCODER = "Xenova/all-MiniLM-L6-v2"
ENCODER_FILES = (
    "onnx/model.onnx",
    "config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
)
INHERITED = ("PATH", "LANG", "LC_ALL", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "LD_LIBRARY_PATH")


def interpreters(mem0: Path | None, mempalace: Path | None) -> dict[str, str]:
    """Engram's, and each rival's if it is given or installed beside Engram."""
    given = {"mem0": mem0, "MemPalace": mempalace}
    rivals = {name: str(path or sys.executable) for name, path in given.items() if path or find_spec(name.lower())}
    return {"Engram": sys.executable, **rivals}


def launcher(name: str, python: str, scratch: Path) -> Launcher:
    (home := scratch / name).mkdir()
    write_settings(home, {})
    environment = {
        **{variable: os.environ[variable] for variable in INHERITED if variable in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE", "ENGRAM_HOME"), str(home)),
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "HF_HUB_CACHE": constants.HF_HUB_CACHE if name == "Engram" else str(home / "hub"),
        "HF_HUB_OFFLINE": "1",
        "FASTEMBED_CACHE_PATH": str(home / "fastembed"),
        "ENGRAM_RESIDENT": "0",
        "DO_NOT_TRACK": "1",
        "MEM0_TELEMETRY": "False",
        "ANONYMIZED_TELEMETRY": "False",
        "MEMPALACE_EMBEDDING_THREADS": "1",
    }
    return Launcher(name, python, home, environment)


def rivals_encoder(scratch: Path) -> Path:
    """A folder with the encoder in the form that both rivals load."""
    if not (folder := scratch / "encoder").exists():
        folder.mkdir()
        for name in ENCODER_FILES:
            shutil.copyfile(hf_hub_download(ENCODER, name), folder / Path(name).name)
    return folder


def fetch_own_encoder(scratch: Path) -> None:
    """Workers are offline, and without its model Engram would quietly be timed on keywords alone."""
    from engram import Engram

    with Engram(store=scratch / "first-use.db", project=None) as memory:
        memory.remember_many([{"text": "The encoder is in the cache."}], embed=False)
        memory.index()
