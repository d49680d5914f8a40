"""The server's log: a line of JSON for each event, which holds nobody's text."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path

logger = logging.getLogger("engram.serve")


def tell(event: str, *, level: int = logging.INFO, fault: BaseException | None = None, **fields: object) -> None:
    logger.log(level, event, exc_info=fault, extra={"fields": fields})


def log_as_json() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Lines())
    logging.getLogger("engram").handlers.clear()
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logger.setLevel(logging.INFO)


class _Lines(logging.Formatter):
    """Exceptions and libraries' messages may quote a request, so only their sort and their place are written."""

    def format(self, record: logging.LogRecord) -> str:
        is_ours = record.name.partition(".")[0] == "engram"
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": str(record.msg).removesuffix(" %s") if is_ours else f"{record.name}:{record.lineno}",
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (fault := record.exc_info[1]):
            frames = traceback.extract_tb(fault.__traceback__)
            line["fault"] = type(fault).__name__
            line["stack"] = [f"{Path(each.filename).name}:{each.lineno} {each.name}" for each in frames]
        return json.dumps(line)
