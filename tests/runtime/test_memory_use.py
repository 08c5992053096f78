"""Memory that a burst took is given back, also by a node that then goes quiet."""

import os

from support.desk import open_files, wait_for

MIB = 1 << 20
NODES = """
    @node(execution="manual")
    class Burst:
        @node.output()
        def out(self): ...

        def start(self, ctx):
            for i in range(12):
                frame = ctx.new_frame(1024, 1024)
                with frame.cpu() as pixels:
                    pixels[:] = 1
                ctx.outputs.write("out", frame.to_bag() | {"padding": bytes(4 << 20)})
            log.info("sent")

    @node
    class Late(Drain):
        def process(self, ctx):
            while not os.path.exists("go"):
                time.sleep(0.01)
            super().process(ctx)
"""


def shared_bytes(pid):
    """What the memory files that a process has open really occupy."""
    files = [os.stat(path) for path, name in open_files(pid).items() if name.startswith("/memfd:")]
    return sum({file.st_ino: file.st_blocks * 512 for file in files}.values())


def test_frames_and_large_bags_are_given_back(desk):
    run = desk.launch("burst", 'b.connect(b.add(Burst).output("out"), b.add(Late).input("inp"))', NODES, settle=False)
    desk.wait_logged("burst", "sent")
    assert shared_bytes(desk.runtime.pid) > 90 * MIB
    (run.project / "go").touch()
    wait_for(lambda: shared_bytes(desk.runtime.pid) < 16 * MIB, "the memory's return")
    assert desk.link("burst", "late")["metrics"]["received"] == 12
