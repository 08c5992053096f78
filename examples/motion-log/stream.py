"""Logs the motion that the motion watcher finds. Either of the two may start first."""

from nodes.motion_logger import MotionLogger

from tatolab.stream import StreamBuilder, stream


@stream
def motion_log(b: StreamBuilder) -> None:
    logger = b.add(MotionLogger, name="logger")
    b.connect(b.remote_output("motion_watcher/detector/motion"), logger.input("motion"))
