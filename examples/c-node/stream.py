"""A node in C feeds one in Python. Build it first:

mkdir -p build && cc -O2 imu.c -o build/imu $(tatolab c-flags) -lm
"""

from tatolab.stream import Context, StreamBuilder, log, native_node, node, stream


@node
class Turns:
    """Logs each change of direction."""

    direction = ""

    @node.input(delivery_profile="ordered")
    def motion(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if sample := ctx.inputs.read("motion"):
            direction = "left" if sample["yaw_rate"] > 0 else "right"
            if direction != self.direction:
                log.info("turning", direction=direction)
            self.direction = direction


@stream
def gyro(b: StreamBuilder) -> None:
    imu = b.add(native_node("build/imu"), config={"rate": 1000})
    b.connect(imu.output("motion"), b.add(Turns).input("motion"))
