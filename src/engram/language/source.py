"""Finding an encoder's files: in a folder, in the Hugging Face cache, or by downloading them there."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engram.core.errors import ModelError
from engram.core.settings import DEFAULT_MODEL, EncoderSettings

_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_ONNX_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING, _PROMPTS, _WINDOW = "1_Pooling/config.json", "config_sentence_transformers.json", "sentence_bert_config.json"
_LONGEST_WINDOW = 256


@dataclass(frozen=True)
class ModelFiles:
    identity: str
    """Differs whenever the vectors would. Stored with each one, so that models are never mixed."""
    onnx: Path
    tokenizer: Path
    pooling: str
    query_prefix: str
    passage_prefix: str
    window: int
    is_default: bool


def find_model(settings: EncoderSettings) -> ModelFiles | None:
    """The model if it is on this machine. It does not use the network."""
    folder = Path(settings.model).expanduser()
    if not is_folder(settings):
        repository = _cached(settings)
        reference = repository / "refs" / _revision(settings)
        folder = repository / "snapshots" / (reference.read_text().strip() if reference.is_file() else reference.name)
    onnx = next((folder / name for name in _onnx_names(settings) if (folder / name).is_file()), None)
    return _described(settings, folder, onnx) if onnx and (folder / _TOKENIZER).is_file() else None


def download_model(settings: EncoderSettings) -> ModelFiles:
    if not is_folder(settings):
        _download(settings)
    if files := find_model(settings):
        return files
    raise ModelError(f"{settings.model} has no {_TOKENIZER} or no ONNX file. Check encoder.model and encoder.file.")


def damaged_files(settings: EncoderSettings) -> list[Path]:
    """The cache names each file by its checksum. A model in a folder of its own has none to check."""
    from engram.language.hub import has_checksum

    files = None if is_folder(settings) else find_model(settings)
    blobs = {path: path.resolve() for path in (files.onnx, files.tokenizer)} if files else {}
    return [path for path, blob in blobs.items() if blob.parent.name == "blobs" and not has_checksum(blob, blob.name)]


def is_folder(settings: EncoderSettings) -> bool:
    return settings.model.startswith((".", "~")) or Path(settings.model).is_absolute()


def _download(settings: EncoderSettings) -> None:
    from engram.language import hub

    try:
        with hub.repository(settings.model, _revision(settings), _cached(settings), _hub_home()) as repository:
            onnx = next(filter(repository.offer, _onnx_names(settings)), None)
            if onnx is None:
                return
            optional = () if settings.model == DEFAULT_MODEL else (_POOLING, _PROMPTS, _WINDOW, f"{onnx}_data")
            # The tokenizer comes last: its presence marks a complete download.
            for name in (*optional, onnx, _TOKENIZER):
                if offer := repository.offer(name):
                    repository.fetch(name, offer)
    except hub.HubError as error:
        raise ModelError(
            f"Cannot download the model {settings.model} ({error}). "
            "Run `engram index` when you are online, or check encoder.model in the settings."
        ) from error


def _hub_home() -> Path:
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    return Path(os.path.expandvars(home)).expanduser()


def _cached(settings: EncoderSettings) -> Path:
    """The model's folder in the cache, with every revision of it."""
    cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or _hub_home() / "hub"
    return Path(os.path.expandvars(cache)).expanduser() / f"models--{settings.model.replace('/', '--')}"


def _revision(settings: EncoderSettings) -> str:
    return settings.revision or (_DEFAULT_REVISION if settings.model == DEFAULT_MODEL else "main")


def _onnx_names(settings: EncoderSettings) -> tuple[str, ...]:
    if settings.file:
        return (settings.file,)
    return _ONNX_FILES[:1] if settings.model == DEFAULT_MODEL else _ONNX_FILES


def _described(settings: EncoderSettings, folder: Path, onnx: Path) -> ModelFiles:
    modes = _configuration(folder / _POOLING)
    own_pooling = (
        "cls" if modes.get("pooling_mode_cls_token") else "last" if modes.get("pooling_mode_lasttoken") else "mean"
    )
    pooling = own_pooling if settings.pooling == "auto" else settings.pooling
    # The E5 family needs its prefixes, but states them only in prose.
    is_e5 = "e5" in Path(settings.model).name.lower().split("-")
    prompts = _configuration(folder / _PROMPTS).get("prompts") or (
        {"query": "query: ", "passage": "passage: "} if is_e5 else {}
    )
    query = prompts.get("query", "") if settings.query_prefix == "auto" else settings.query_prefix
    own_prefix = prompts.get("passage") or prompts.get("document", "")
    passage = own_prefix if settings.passage_prefix == "auto" else settings.passage_prefix
    identity = hashlib.blake2b(_sample(onnx) + f"{pooling}\0{passage}".encode(), digest_size=4).hexdigest()
    window = min(_configuration(folder / _WINDOW).get("max_seq_length") or _LONGEST_WINDOW, _LONGEST_WINDOW)
    return ModelFiles(
        identity, onnx, folder / _TOKENIZER, pooling, query, passage, window, settings.model == DEFAULT_MODEL
    )


def _sample(path: Path) -> bytes:
    """Enough of a large file to tell it from another, without reading it all at every start."""
    size = path.stat().st_size
    with path.open("rb") as file:
        pieces = [file.read(1024) for step in range(64) if file.seek(size * step // 64) >= 0]
    return str(size).encode() + b"".join(pieces)


def _configuration(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise ModelError(f"Cannot read {path}: {error}. Fetch the model again.") from None
