"""Opens a store in this process. What an earlier version let in is screened first."""

from engram.backend import LocalBackend
from engram.domain.settings import Settings
from engram.runtime import Runtime


def open_local(location: str, settings: Settings) -> LocalBackend:
    runtime = Runtime(location, settings)
    try:
        if runtime.awaits_screening():
            from engram.write.screening import screen_store

            screen_store(runtime)
    except BaseException:
        runtime.close()
        raise
    return LocalBackend(runtime)
