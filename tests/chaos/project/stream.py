"""The streams of the chaos run and the soak. Each gets a copy of this folder."""

from nodes import RECORDS, Archivist, Checker, Clapper, Grumbler, Latecomer, Parent, Relay, Sender, Still
from workers import AsyncReplica, Clerk, Dial, Juggler, Replica

from tatolab.stream import Exposure, FileSource, H264Encoder, Mp4Sink, OpusEncoder, TestPatternSource, stream

# A save raises this, and `graph` shows it in the config.
REVISION = 0


def add(b, cls, name, *, lossless=(), ordered=(), newest=(), level=Exposure.PRIVATE, **config):
    """Adds a node that reads those outputs or addresses. Returns its own output, exposed, if it has one."""
    added = b.add(cls, name=name, config={"name": name, "revision": REVISION, **config})
    for port, sources in {"lossless": lossless, "ordered": ordered, "newest": newest}.items():
        for source in sources:
            b.connect(b.remote_output(source) if isinstance(source, str) else source, added.input(port))
    if cls not in (Sender, Relay):
        return None
    b.expose(added.output("out"), level)
    return added.output("out")


@stream
def plant(b):
    steady = add(b, Sender, "steady", level=Exposure.PUBLIC)
    bursts = add(b, Sender, "bursts", burst=20)
    belt = add(b, Relay, "belt", lossless=[steady])
    add(b, Checker, "merger", lossless=[belt, bursts])
    add(b, Checker, "laggard", ordered=[bursts], pause=0.01)
    add(b, Parent, "parent", newest=[steady], ordered=[belt])


@stream
def studio(b):
    painter = add(b, Sender, "painter", frames=True, burst=2)
    courier = add(b, Relay, "courier", ordered=[painter])
    add(b, Checker, "critic", lossless=[painter])
    add(b, Checker, "buyer", lossless=[courier])
    add(b, Checker, "dreamer", ordered=[courier], newest=[painter], pause=0.03)


@stream
def porch(b):
    camera = b.add(TestPatternSource, name="camera", config={"width": 64, "height": 48})
    b.connect(camera.output("video"), b.add(Still).input("newest"))
    config = {"encoder": "software", "keyframe_interval_seconds": 0.3}
    encoder = b.add(H264Encoder, name="encoder", config=config)
    b.connect(camera.output("video"), encoder.input("video"))
    b.expose(encoder.output("encoded_video"))
    add(b, Latecomer, "latecomer", ordered=[encoder.output("encoded_video")])
    bell = add(b, Sender, "bell")
    door = add(b, Relay, "door", lossless=[bell], ordered=["studio/painter/out"])
    add(b, Parent, "guest", lossless=[door], newest=["plant/belt/out"])


@stream
def garden(b):
    sketcher = add(b, Sender, "sketcher", frames=True)
    add(b, Checker, "gardener", lossless=[sketcher], ordered=["porch/bell/out"])
    add(b, Checker, "snail", newest=[sketcher], pause=0.05)


@stream
def tower(b):
    mast = add(b, Relay, "mast", ordered=["garden/sketcher/out", "plant/steady/out"])
    add(b, Checker, "lookout", lossless=[mast], newest=["porch/door/out"], ordered=["far/barn/hen/out"])


@stream
def cinema(b):
    sound = b.add(FileSource, name="sound", config={"path": f"{RECORDS}/sound.wav", "loop": True})
    opus = b.add(OpusEncoder, name="opus")
    sink = b.add(Mp4Sink, name="sink", config={"path": f"{RECORDS}/media/clips/%H-%M-%S.mp4"})
    b.connect(sound.output("audio"), opus.input("audio"))
    b.connect(opus.output("encoded_audio"), sink.input("tracks"))
    b.connect(b.remote_output("porch/encoder/encoded_video"), sink.input("tracks"))
    b.connect(b.add(Clapper).output("record"), sink.input("record"))
    b.connect(sink.output("clips"), b.add(Archivist).input("clips"))


def add_workshop(b, names, replicated, replicas):
    """A source's frames reach a clerk both through replicas and through an async node. Every link is lossless."""

    def tuned(cls, name, replicas=1, **config):
        return b.add(
            cls, name=name, config={"name": name, "revision": REVISION, "gain": 0, **config}, replicas=replicas
        )

    source, pool = tuned(Dial, names[0], frames=True), tuned(replicated, names[1], replicas)
    juggler, clerk = tuned(Juggler, names[2]), tuned(Clerk, names[3])
    for writer, reader in (source, pool), (source, juggler), (juggler, clerk):
        b.connect(writer.output("out"), reader.input("lossless"))
    # On this input the clerk allows gaps, which the ledger then judges.
    b.connect(pool.output("out"), clerk.input("ordered"), delivery_profile="lossless")


@stream
def mill(b):
    add_workshop(b, ["hopper", "stones", "miller", "baker"], Replica, replicas=3)


@stream
def forge(b):
    add_workshop(b, ["bellows", "anvils", "smith", "farrier"], AsyncReplica, replicas=2)


@stream
def barn(b):
    """Runs on the other machine."""
    add(b, Sender, "hen", frames=True, travels=True, level=Exposure.PUBLIC)
    add(b, Checker, "fox", ordered=["home/plant/steady/out"])


@stream
def cellar(b):
    b.add(Grumbler)
