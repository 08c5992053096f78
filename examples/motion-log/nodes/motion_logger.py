"""Turns the detector's reports into a record of when each motion began and how long it lasted."""

from dataclasses import dataclass
from datetime import datetime

from tatolab.stream import Context, clock, log, node


@dataclass
class Report:
    changed: float
    moving: bool
    timestamp_ns: int


@node(description="Logs each spell of motion")
class MotionLogger:
    def __init__(self) -> None:
        self.began_ns: int | None = None

    @node.input(delivery_profile="ordered")
    def motion(self) -> None: ...

    def process(self, ctx: Context) -> None:
        for report in ctx.inputs.read_all("motion", into=Report):
            if report.moving and self.began_ns is None:
                self.began_ns = report.timestamp_ns
                when = datetime.fromtimestamp(clock.to_wall_ns(report.timestamp_ns) / 1e9).astimezone()
                log.info("motion seen", at=when.isoformat(timespec="seconds"), changed=report.changed)
            elif not report.moving and self.began_ns is not None:
                log.info("motion over", seconds=round((report.timestamp_ns - self.began_ns) / 1e9, 1))
                self.began_ns = None
