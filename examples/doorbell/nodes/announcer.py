"""Hears of each finished clip. This is the place to ring a chime or send a message."""

from tatolab.stream import Context, log, node


@node(description="Logs each clip once it is saved")
class Announcer:
    @node.input(delivery_profile="ordered")
    def clips(self) -> None: ...

    def process(self, ctx: Context) -> None:
        for clip in ctx.inputs.read_all("clips"):
            log.info("clip saved", path=clip["path"], seconds=round((clip["end_ns"] - clip["start_ns"]) / 1e9, 1))
