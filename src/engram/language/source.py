"""Finding an encoder's files: in a folder, in the Hugging Face cache, or by downloading them there."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from engram.core.errors import ModelError
from engram.core.settings import DEFAULT_MODEL, MULTILINGUAL, EncoderSettings


class _Source(NamedTuple):
    repository: str
    revision: str
    files: tuple[str, ...]
    """Of the network: the first that exists is used."""


_WEIGHTS = "model.safetensors"
_NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx", _WEIGHTS)
_PINNED = {
    DEFAULT_MODEL: _Source(DEFAULT_MODEL, "751bff37182d3f1213fa05d7196b954e230abad9", _NETWORKS[:1]),
    MULTILINGUAL: _Source(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        ("onnx/model_quint8_avx2.onnx", _WEIGHTS),  # a mirror of the hub may have only the second
    ),
}
_TOKENIZER = "tokenizer.json"
_POOLING, _PROMPTS, _WINDOW = "1_Pooling/config.json", "config_sentence_transformers.json", "sentence_bert_config.json"
_LONGEST_WINDOW = 256


@dataclass(frozen=True)
class ModelFiles:
    identity: str
    """Differs whenever the vectors would. Stored with each one, so that models are never mixed."""
    network: Path
    """An ONNX file, or a BERT model's weights."""
    tokenizer: Path
    pooling: str
    query_prefix: str
    passage_prefix: str
    window: int
    is_default: bool

    def read_tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        recipe = Tokenizer.from_file(str(self.tokenizer))
        recipe.padding = recipe.truncation = None
        return recipe.compile()


def find_model(settings: EncoderSettings) -> ModelFiles | None:
    """The model if it is on this machine. The hub's client is not asked: importing it takes 0.4 s."""
    folder, source = Path(settings.model).expanduser(), _source(settings)
    if not is_folder(settings):
        repository = _cache() / f"models--{source.repository.replace('/', '--')}"
        reference = repository / "refs" / source.revision
        folder = repository / "snapshots" / (reference.read_text().strip() if reference.is_file() else reference.name)
    network = next((folder / name for name in source.files if (folder / name).is_file()), None)
    return _described(settings, folder, network) if network and (folder / _TOKENIZER).is_file() else None


def download_model(settings: EncoderSettings) -> ModelFiles:
    if not is_folder(settings) and (
        network := next((name for name in _source(settings).files if _fetch(settings, name)), None)
    ):
        beside = "config.json" if network == _WEIGHTS else f"{network}_data"
        optional = () if settings.model == DEFAULT_MODEL else (_POOLING, _PROMPTS, _WINDOW, beside)
        for name in (*optional, _TOKENIZER):  # the tokenizer comes last: its presence marks a complete download
            _fetch(settings, name)
    if files := find_model(settings):
        return files
    raise ModelError(f"{settings.model} has no {_TOKENIZER} or no ONNX file. Check encoder.model and encoder.file.")


def damaged_files(settings: EncoderSettings) -> list[Path]:
    """A model in a folder of its own has no checksums to go by."""
    files = None if is_folder(settings) else find_model(settings)
    return [path for path in (files.network, files.tokenizer) if _is_damaged(path)] if files else []


def is_folder(settings: EncoderSettings) -> bool:
    return settings.model.startswith((".", "~")) or Path(settings.model).is_absolute()


def _fetch(settings: EncoderSettings, name: str) -> bool:
    """Puts a sound copy of one file in the cache. False if the model has no such file."""
    for _ in range(2):  # the first may leave the cache's link at an earlier, damaged copy
        path = _download(settings, name)
        if not (path and _is_damaged(path)):
            return bool(path)
        path.resolve().unlink()
    raise _no_download(settings, "a file arrived damaged")


def _download(settings: EncoderSettings, name: str, *, with_token: bool = False) -> Path | None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read at import
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import errors, hf_hub_download

    try:
        # Unless it is forced, the client keeps a damaged copy, and tries for 23 s on a machine that is offline.
        path = hf_hub_download(
            _source(settings).repository,
            name,
            revision=_source(settings).revision,
            cache_dir=_cache(),
            token=None if with_token else False,
            force_download=True,
        )
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the client lets through those of httpx2, Xet and the file system
        cause = error.__cause__ if type(error) is ValueError and error.__cause__ else error
        if isinstance(cause, errors.OfflineModeIsEnabled):
            raise _no_download(settings, "HF_HUB_OFFLINE is set") from error
        if not isinstance(cause, errors.HfHubHTTPError):  # a message could quote the proxy's password
            raise _no_download(settings, getattr(cause, "strerror", None) or type(cause).__name__) from error
        if (status := cause.response.status_code) == 404 and type(cause) is errors.HfHubHTTPError:
            return None  # a mirror does not say what is missing
        if status not in (401, 403):
            raise _no_download(settings, f"the hub answered {status}") from error
        if with_token:
            raise _no_download(settings, "there is no such model, or it needs a token in HF_TOKEN") from error
        return _download(settings, name, with_token=True)  # the hub learns who asks only if it insists
    return Path(path)


def _no_download(settings: EncoderSettings, cause: str) -> ModelError:
    return ModelError(
        f"Cannot download the model {settings.model} ({cause}). "
        "Run `engram index` when you are online, or check encoder.model in the settings."
    )


def _is_damaged(path: Path) -> bool:
    """The cache links each file to a blob named by its checksum: SHA-256, or git's for a small file."""
    if not path.is_symlink() or (blob := path.readlink()).parent.name != "blobs":
        return False
    as_in_git = hashlib.sha1(b"blob %d\0" % path.stat().st_size, usedforsecurity=False)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: as_in_git if len(blob.name) == 40 else hashlib.sha256())
    return digest.hexdigest() != blob.name


def _cache() -> Path:
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    return Path(os.path.expandvars(cache)).expanduser()


def _source(settings: EncoderSettings) -> _Source:
    repository, revision, files = _PINNED.get(settings.model, (settings.model, "main", _NETWORKS))
    return _Source(repository, settings.revision or revision, (settings.file,) if settings.file else files)


def _described(settings: EncoderSettings, folder: Path, network: Path) -> ModelFiles:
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
    identity = hashlib.blake2b(_sample(network) + f"{pooling}\0{passage}".encode(), digest_size=4).hexdigest()
    window = min(_configuration(folder / _WINDOW).get("max_seq_length") or _LONGEST_WINDOW, _LONGEST_WINDOW)
    return ModelFiles(
        identity, network, folder / _TOKENIZER, pooling, query, passage, window, settings.model == DEFAULT_MODEL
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
