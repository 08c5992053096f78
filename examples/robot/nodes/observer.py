"""Joins what the cameras and the gyroscope sensed at the same moment."""

from dataclasses import dataclass
from typing import Any

from tatolab.stream import Context, TimeSync, VideoFrame, log, node


@dataclass
class ObserverConfig:
    tolerance_ms: float = 20.0  # two cameras that run freely at 30 frames a second can be 17 ms apart


@node(description="Matches two pictures and a gyroscope's sample by their timestamps")
class Observer:
    def __init__(self, config: ObserverConfig) -> None:
        self.sync = TimeSync(round(config.tolerance_ms * 1e6))

    # Each input queues about 2 s, so a busy moment loses nothing.
    @node.input(delivery_profile="ordered", capacity=64)
    def left(self) -> None: ...

    @node.input(delivery_profile="ordered", capacity=64)
    def right(self) -> None: ...

    @node.input(delivery_profile="ordered", capacity=2048)
    def gyro(self) -> None: ...

    @node.output(description="The frames `left` and `right`, `yaw_rate`, and `spread_ms` from the first to the last")
    def observation(self) -> None: ...

    def process(self, ctx: Context) -> None:
        for bags, timestamps in self.sync.read(ctx, left=VideoFrame, right=VideoFrame, gyro=dict):
            self.observe(ctx, bags, timestamps)

    def stop(self, ctx: Context) -> None:
        for bags, timestamps in self.sync.flush():
            self.observe(ctx, bags, timestamps)
        for name, counts in self.sync.counts().items():
            log.info("bags", input=name, matched=counts["matched"], unmatched=counts["unmatched"])

    def observe(self, ctx: Context, bags: dict[str, Any], timestamps: dict[str, int]) -> None:
        observation = {
            "left": bags["left"],
            "right": bags["right"],
            "yaw_rate": bags["gyro"]["yaw_rate"],
            "spread_ms": (max(timestamps.values()) - min(timestamps.values())) / 1e6,
        }
        ctx.outputs.write("observation", observation, timestamps["left"])
