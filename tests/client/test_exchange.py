"""`exchange`: exact PNG files, and never a lost or overwritten one."""

import re
import signal
import subprocess

import numpy
import pytest
from PIL import Image

from support.desk import TATOLAB, status_of, wait_for

# The Stamper numbers its frames in the first pixel, and sends nothing while there is a file `pause`.
# A file `burst` says how many to send at once.
NODES = """
@node(interval_ms=30)
class Stamper:
    def __init__(self, config):
        self.size, self.key = config.get("size", (32, 24)), config.get("key", "surface_id")
        self.pixels = pattern(0, *self.size)
        self.index = 0

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if os.path.exists("pause"):
            return
        self.send(ctx)
        if os.path.exists("burst"):
            for _ in range(int(open("burst").read())):
                self.send(ctx)
            os.remove("burst")

    def send(self, ctx):
        frame = ctx.new_frame(*self.size)
        self.pixels[0, 0, :2] = divmod(self.index, 256)
        with frame.cpu() as pixels:
            pixels[:] = self.pixels
        deep = {"left.eye": frame.to_bag()}
        ctx.outputs.write("out", {self.key: frame.surface_id, "i": self.index, "stale": "16000#1", "deep": deep})
        self.index += 1

@node
class Idler:
    @node.input(delivery_profile="ordered")
    def inp(self): ...

    def process(self, ctx): ...
"""
CHANNEL = "--channel", "paint/stamper/out"


def launch(desk, **config):
    # The Idler's queue keeps frames valid for seconds, as a busy machine may let `exchange` look late.
    wiring = f"""
        stamper = b.add(Stamper, config={config!r})
        b.connect(stamper.output("out"), b.add(Drain).input("inp"))
        b.connect(stamper.output("out"), b.add(Idler).input("inp"), capacity=200)
    """
    return desk.launch("paint", wiring, NODES)


def burst(desk, count):
    (draft := desk.folder / "burst").write_text(str(count))
    request = draft.rename(desk.folder / "paint/burst")
    wait_for(lambda: not request.exists(), "the burst")


def outrun_the_queue(desk):
    burst(desk, 230)
    desk.wait_flowing("paint", "drain", 20)


def numbers_in(desk, listing, size=(32, 24)):
    """Checks every pixel of each file that was printed, and returns the frames' numbers."""
    numbers = []
    expected = numpy.random.default_rng(0).integers(0, 256, (size[1], size[0], 4), dtype=numpy.uint8)
    for path in listing.splitlines():
        with Image.open(desk.folder / path) as image:
            assert (image.mode, image.size) == ("RGBA", size)
            pixels = numpy.asarray(image)
        expected[0, 0, :2] = pixels[0, 0, :2]
        assert (pixels == expected).all()
        numbers.append(256 * int(pixels[0, 0, 0]) + int(pixels[0, 0, 1]))
    return numbers


def steps(numbers):
    return set(numpy.diff(numbers))


@pytest.mark.parametrize("size", [(641, 481), (1, 1)])
def test_frames_of_any_size_are_exact(desk, size):
    launch(desk, size=size)
    done = desk.call("exchange", *CHANNEL, "--count", 3, "--every", 7, "--out", "a/b c/")
    assert done.stdout.splitlines() == [f"a/b c/paint-stamper-out-00000{number}.png" for number in (1, 2, 3)]
    assert steps(numbers_in(desk, done.stdout, size)) == {7} and done.stderr == ""


def test_no_frame_is_missed_while_encoding_lags(desk):
    launch(desk, size=(320, 180))
    exchange = desk.background("exchange", *CHANNEL, "--count", 60, "--out", "frames")
    wait_for(exchange.transcript.read_text, "a file")
    exchange.send_signal(signal.SIGSTOP)
    burst(desk, 60)
    earlier = exchange.transcript.read_text()
    exchange.send_signal(signal.SIGCONT)

    def has_seen_them():
        """Once it has printed again, it sleeps only when no bag is left."""
        if exchange.poll() is not None:
            return True
        return exchange.transcript.read_text() != earlier and status_of(exchange.pid)["State"][0] == "S"

    # Most of them are yet to be encoded when all but `exchange` let go of them.
    wait_for(has_seen_them, "a look at the burst")
    exchange.send_signal(signal.SIGSTOP)
    outrun_the_queue(desk)
    exchange.send_signal(signal.SIGCONT)
    assert exchange.wait(60) == 0 and "missed" not in exchange.transcript.read_text()
    numbers = numbers_in(desk, exchange.transcript.read_text(), (320, 180))
    assert len(numbers) == 60 and steps(numbers) == {1}


def test_files_are_never_overwritten_or_left_half_written(desk):
    launch(desk)
    out = desk.folder / "frames"
    out.mkdir()
    (out / "paint-stamper-out-000002.png").write_text("mine")
    (out / "paint-stamper-out-000003.png").symlink_to("nowhere")
    rivals = [desk.background("exchange", *CHANNEL, "--count", 5, "--out", out) for _ in range(2)]
    assert [rival.wait(20) for rival in rivals] == [0, 0]
    listing = "".join(rival.transcript.read_text() for rival in rivals)
    assert len(numbers_in(desk, listing)) == len(set(listing.split())) == 10 and len(list(out.iterdir())) == 12
    assert (out / "paint-stamper-out-000002.png").read_text() == "mine"

    command = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", TATOLAB, "exchange", *CHANNEL, "--out", "small"]
    done = subprocess.run(command, cwd=desk.folder, env=desk.env, capture_output=True, text=True, timeout=20)
    assert (done.returncode, done.stdout) == (1, "") and "File too large" in done.stderr
    assert list((desk.folder / "small").iterdir()) == []

    endless = desk.background("exchange", *CHANNEL, "--count", 10**6, "--out", "endless")
    wait_for(endless.transcript.read_text, "a file")
    endless.send_signal(signal.SIGINT)
    assert endless.wait(20) == -signal.SIGINT
    assert len(numbers_in(desk, endless.transcript.read_text())) == len(list((desk.folder / "endless").iterdir()))


def test_bad_input_is_refused_with_its_cause(desk):
    project = launch(desk, key="mask").project
    assert "Its keys: " in (text := desk.refusal("exchange", *CHANNEL, "--out", "o")) and "mask" in text
    assert "holds no surface ID" in desk.refusal("exchange", *CHANNEL, "--field", "i", "--out", "o")
    assert "16000#1 is unknown" in desk.refusal("exchange", *CHANNEL, "--field", "stale", "--out", "o")
    assert list((desk.folder / "o").iterdir()) == []
    assert "has no key i.x" in desk.refusal("exchange", *CHANNEL, "--field", "i.x", "--out", "o")
    for field in ("mask", "deep.left.eye"):
        assert len(numbers_in(desk, desk.call("exchange", *CHANNEL, "--field", field, "--out", "o").stdout)) == 1

    (project / "pause").touch()  # so these can only be refused before sampling
    assert "Not a directory. Choose another --out" in desk.refusal("exchange", *CHANNEL, "--out", "paint/pause")
    assert "/proc/self" in desk.refusal("exchange", *CHANNEL, "--out", "/proc/self")
    text = desk.refusal("exchange", "--channel", "paint/stamper/nope", "--out", "unmade")
    assert "no tappable channel named paint/stamper/nope" in text and not (desk.folder / "unmade").exists()


def test_a_tapped_frame_stays_and_others_are_recycled(desk):
    launch(desk)
    followed = desk.ask("tap", "paint/stamper/out", "-f", "--count", 1)["bag"]
    sample = desk.ask("tap", "paint/stamper/out", "--count", 17, "--window", 20, "--decode")
    *kept, last = [entry["bag"] for entry in sample["bags"]]
    outrun_the_queue(desk)
    for bag in (kept[0], kept[15], kept[15]):
        assert numbers_in(desk, desk.call("exchange", bag["surface_id"], "--out", "frames").stdout) == [bag["i"]]
    assert len(list((desk.folder / "frames").iterdir())) == 3
    for bag in (followed, last):
        assert f"{bag['surface_id']} was recycled" in desk.refusal("exchange", bag["surface_id"], "--out", "frames")
    assert "unknown" in desk.refusal("exchange", "99999999999#1", "--out", "frames")


def test_misses_are_reported_and_quiet_keeps_what_was_saved(desk):
    project = launch(desk).project
    exchange = desk.background("exchange", *CHANNEL, "--count", 999, "--every", 2, "--out", "o", stdout=subprocess.PIPE)
    wait_for(lambda: list(desk.folder.glob("o/*.png")), "a file")
    with desk.suspended(exchange.pid):
        outrun_the_queue(desk)
        (project / "pause").touch()

    numbers = numbers_in(desk, exchange.communicate(timeout=30)[0].decode())
    notes = exchange.transcript.read_text()
    assert exchange.returncode == 1 and f"nothing for 5 s, so only {len(numbers)} of 999" in notes
    missed = int(re.match(r"missed (\d+) frames", notes)[1])
    assert missed > 0 and numbers[-1] - numbers[0] == 2 * (len(numbers) + missed - 1)


def test_frames_beyond_the_hold_limit_are_missed_and_reported(desk):
    repeater = """
    @node(interval_ms=0)
    class Repeater(Noise):
        def setup(self, ctx):
            self.frame = ctx.new_frame(*self.size)
            with self.frame.cpu() as pixels:
                pixels[:] = pattern(0, *self.size)

        def process(self, ctx):
            ctx.outputs.write("out", self.frame)
    """
    desk.launch("flood", "b.add(Repeater, config={'width': 160, 'height': 120})", repeater)
    done = desk.call("exchange", "--channel", "flood/repeater/out", "--attach", "--count", 300, "--out", "o")
    assert len(numbers_in(desk, done.stdout, (160, 120))) == 300
    assert re.search(r"missed \d+ frames while 256 frames or 1 GiB waited", done.stderr)
