"""A thread sends badge swipes in short bursts with pauses between, and all are handled at once."""

import itertools
import random
import threading
import time

from tatolab.stream import log, node, stream

CULPRIT = None
HEAVY = False


@node(execution="manual")
class Badges:
    @node.output()
    def swipe(self): ...

    def start(self, ctx):
        threading.Thread(target=self.listen, args=(ctx,), daemon=True).start()

    def listen(self, ctx):
        for pause in itertools.cycle((1.0, 3.0, 2.0, 3.5)):
            time.sleep(pause)
            for _ in range(random.randint(2, 8)):
                ctx.outputs.write("swipe", {"badge": random.randrange(1000)})


@node
class Access:
    @node.input(delivery_profile="lossless")
    def swipe(self): ...

    @node.output()
    def decision(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("swipe"):
            allowed = bag["badge"] % 5 != 0
            log.info("access granted" if allowed else "access denied", badge=bag["badge"])
            ctx.outputs.write("decision", {**bag, "allowed": allowed})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def badge_reader(b):
    badges = b.add(Badges, name="badges")
    access = b.add(Access, name="access")
    publisher = b.add(Publisher, name="publisher")
    b.connect(badges.output("swipe"), access.input("swipe"))
    b.connect(access.output("decision"), publisher.input("data"))
