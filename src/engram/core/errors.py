"""Every error that Engram raises. A message is one line that names the cause and the remedy."""


class EngramError(Exception):
    """The root of all of Engram's errors."""


class InvalidInput(EngramError, ValueError):
    """An argument or a file cannot be used as given."""


class NotFound(EngramError, LookupError):
    """Nothing that the caller may see has this id, key or name."""


class Ambiguous(EngramError):
    """The request could mean several things, and Engram does not guess."""

    def __init__(self, message: str, candidates: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.candidates = candidates


class Forgotten(EngramError):
    """The user erased this text, so an import or a capture may not bring it back."""


class ItemChanged(EngramError):
    """An item no longer has the revision that a write expected."""


class MissingExtra(EngramError, ImportError):
    """This part of Engram needs a package that is not installed."""


class NotAllowed(EngramError):
    """The caller lacks the access or the trust for this."""


class SettingsError(EngramError):
    """The settings file cannot be used."""


class StoreError(EngramError):
    """The store cannot be read or written."""


class StoreDamaged(StoreError):
    """The store's file is corrupt, or no database at all."""


MEND = "Run `engram doctor --fix`."
"""The remedy for any damage."""


class StoreUnavailable(StoreError):
    """The store is locked or out of reach for now; the same call may work later."""


class WriteUnconfirmed(StoreUnavailable):
    """The connection broke during the commit, so the write may or may not be stored."""


class ModelError(EngramError):
    """The sentence encoder cannot be fetched or loaded."""


class LlmError(EngramError):
    """The optional LLM failed, is paused after a failure, or has reached its daily cap."""
