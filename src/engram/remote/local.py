"""Opens a store in this process. What an earlier version let in is screened first."""

from engram.core.settings import Settings
from engram.runtime import LocalBackend, Runtime


def open_local(location: str, settings: Settings) -> LocalBackend:
    runtime = Runtime(location, settings)
    try:
        if runtime.awaits_screening():
            from engram.features.forgetting.screening import screen_store

            screen_store(runtime)
    except BaseException:
        runtime.close()
        raise
    return LocalBackend(runtime)
