"""Loads the encoder when it is first needed, and copes with its absence."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engram.core.errors import ModelError
from engram.core.settings import EncoderSettings
from engram.language.source import ModelFiles, download_model, find_model

if TYPE_CHECKING:
    from engram.language.encoder import Encoder

logger = logging.getLogger("engram")
# One copy of a model serves every Engram in the process.
_loaded: dict[ModelFiles, Encoder] = {}
_loading = threading.Lock()
_RETRY_SECONDS = 300  # after a failed download; `engram index` always tries


def load_meanwhile(settings: EncoderSettings) -> None:
    """If the model is on this machine. A fault is left for `get` to meet again, and to report.

    Reading a model or a tokenizer leaves the interpreter free, while two threads that import only hold each other up.
    """
    from concurrent.futures import ThreadPoolExecutor

    with suppress(ModelError, OSError, ImportError):
        if settings.model != "none" and (files := find_model(settings)) and files not in _loaded:
            pool = ThreadPoolExecutor(2)
            tokenizer = pool.submit(files.read_tokenizer)
            from engram.language.encoder import onnx_runtime

            onnx_runtime()
            pool.submit(_encoder_of, lambda: files, settings.threads, tokenizer.result)
            pool.shutdown(wait=False)


def _encoder_of(find: Callable[[], ModelFiles], threads: int, tokenizer: Callable[[], Any] | None = None) -> Encoder:
    from engram.language.encoder import Encoder  # late, since it brings numpy

    with _loading:
        if (files := find()) not in _loaded:
            _loaded[files] = Encoder(files, threads, tokenizer)
        return _loaded[files]


class EncoderProvider:
    def __init__(self, settings: EncoderSettings, failure_note: Path) -> None:
        self._settings = settings
        # A file, so that a run of separate commands says it once and does not wait on the network each time.
        self._failure_note = failure_note
        self._encoder: Encoder | None = None
        self._next_try = 0.0
        self.enabled = settings.model != "none"

    def get(self) -> Encoder | None:
        """The encoder, or None while search has to make do with keywords."""
        if self._encoder or not self.enabled or time.monotonic() < self._next_try:
            return self._encoder
        try:
            if find_model(self._settings) or not self._failed_lately():
                return self.require()
        except (ModelError, OSError) as error:
            self._note_failure(error)
        self._next_try = time.monotonic() + _RETRY_SECONDS
        return None

    def require(self) -> Encoder:
        if self._encoder is None:
            settings = self._settings
            self._encoder = _encoder_of(lambda: find_model(settings) or download_model(settings), settings.threads)
            with suppress(OSError):
                self._failure_note.unlink()
        return self._encoder

    def _failed_lately(self) -> bool:
        try:
            age = time.time() - self._failure_note.stat().st_mtime
            return 0 <= age < _RETRY_SECONDS and self._already_told()
        except OSError:
            return False

    def _already_told(self) -> bool:
        return self._failure_note.is_file() and self._failure_note.read_text("utf-8") == self._settings.model

    def _note_failure(self, error: Exception) -> None:
        if not self._already_told():
            logger.warning("Searching by keywords only for now. %s", error)
        with suppress(OSError):
            self._failure_note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._failure_note.write_text(self._settings.model, "utf-8")
