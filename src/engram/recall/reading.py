"""Who reads memories, for whatever remarks on them."""

from dataclasses import dataclass
from datetime import datetime

from engram.domain.kinds import Audience
from engram.runtime import Context
from engram.store.database import Connection
from engram.store.view import View


@dataclass(frozen=True)
class Reading:
    ctx: Context
    db: Connection
    view: View
    audience: Audience = Audience.PRIVATE
    is_briefing: bool = False
    """Nobody asked, so only what matters is worth a remark."""

    def day(self, moment: datetime) -> str:
        return moment.astimezone(self.ctx.zone).date().isoformat()
