"""Loads the encoder when it is first needed, and copes with its absence."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from engram.core.errors import ModelError
from engram.core.settings import EncoderSettings
from engram.language.encoder import Encoder
from engram.language.source import ModelFiles, download_model, find_model

logger = logging.getLogger("engram")
# One copy of a model serves every Engram in the process.
_loaded: dict[ModelFiles, Encoder] = {}
_loading = threading.Lock()
_RETRY_SECONDS = 300  # after a failed download; `engram index` always tries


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
        with _loading:
            if self._encoder is None:
                files = find_model(self._settings) or download_model(self._settings)
                if files not in _loaded:
                    _loaded[files] = Encoder(files, self._settings.threads)
                self._encoder = _loaded[files]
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
