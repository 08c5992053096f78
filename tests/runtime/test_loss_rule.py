"""Every bag is received, queued or counted, whatever restarts. The judge is the numbers that a reader noted."""

import pytest

from support.desk import wait_for
from support.footage import ffmpeg

LATE = """
    @node
    class Late(Drain):
        '''Stays in `setup` while there is a file `wait`.'''

        def setup(self, ctx):
            while os.path.exists("wait"):
                time.sleep(0.01)
"""
POSITIONS = """
    @node
    class Positions(Late):
        def process(self, ctx):
            if bag := ctx.inputs.read("inp"):
                self.size = getattr(self, "size", bag["sample_count"])
                self.file.write(f"{round(bag['position_ns'] * 48000 / 1e9 / self.size)}\\n")
"""
SOURCE = 'b.expose(b.add(Ticker).output("out"))'
READER = (
    'b.connect(b.remote_output("source/ticker/out"), b.add(Late, config={"file": "seen"}).input("inp"), capacity=%d)'
)


def keep(desk, name, wiring, nodes=""):
    project = desk.write_project(name, wiring, nodes)
    desk.call("run", "-d", cwd=project)
    return project


def seen(project):
    file = project / "seen"
    return [int(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []


def wait_seen(project, count=10):
    goal = len(seen(project)) + count
    wait_for(lambda: len(seen(project)) >= goal, f"{count} more bags")


def hold_up_a_restart(desk, project, target, *command):
    """Keeps the new reader in `setup` while its source writes 40 bags."""
    stream = project.name
    wait_seen(project)
    old, link = desk.nodes(stream)[target]["pid"], desk.link(stream, target)["id"]
    (project / "wait").touch()
    restart = desk.background(*command, cwd=project)
    wait_for(lambda: desk.nodes(stream)[target].get("pid") not in (old, None), "the new reader")
    goal = desk.link(stream, target)["metrics"]["sent"] + 40
    wait_for(lambda: desk.link(stream, target)["metrics"]["sent"] >= goal, "bags meanwhile")
    (project / "wait").unlink()
    assert restart.wait(30) == 0
    wait_seen(project, 50)
    assert desk.link(stream, target)["id"] == link


def unseen_and_dropped(desk, project, target, source_pid):
    with desk.suspended(source_pid):

        def read_out():
            counts = desk.link(project.name, target)["metrics"]
            return counts["queued"] == 0 and counts["received"] == len(seen(project)) and counts

        counts, numbers = wait_for(read_out, "an empty queue"), seen(project)
    assert numbers == sorted(set(numbers))
    return numbers[-1] + 1 - numbers[0] - len(numbers), counts["dropped"]


@pytest.mark.parametrize("capacity", [16, 1024])
def test_a_built_in_runs_on_through_a_reload(desk, capacity):
    ffmpeg("-f lavfi -i sine=r=48000:d=120", desk.folder / "tone.wav")
    wiring = f"""
        sound = b.add(FileSource, name="file", config={{"path": "../tone.wav"}}).output("audio")
        b.connect(sound, b.add(Positions, config={{"file": "seen"}}).input("inp"), capacity={capacity})
    """
    project = keep(desk, "sound", wiring, LATE + POSITIONS)
    source = desk.nodes("sound")["file"]["pid"]
    hold_up_a_restart(desk, project, "positions", "run", "-d")
    unseen, dropped = unseen_and_dropped(desk, project, "positions", source)
    assert unseen + seen(project)[0] == dropped and (dropped > 0) == (capacity == 16)


@pytest.mark.parametrize("command", [("restart", "reader"), ("restart", "reader", "late")], ids=["stream", "node"])
def test_a_reader_of_another_stream_restarts(desk, command):
    keep(desk, "source", SOURCE)
    project = keep(desk, "reader", READER % 16, LATE)
    wait_seen(project)
    source = desk.nodes("source")["ticker"]["pid"]
    before = unseen_and_dropped(desk, project, "late", source)
    hold_up_a_restart(desk, project, "late", *command)
    unseen, dropped = unseen_and_dropped(desk, project, "late", source)
    assert unseen - before[0] == dropped - before[1] >= 24


@pytest.mark.parametrize("pause", [0, 0.2], ids=["read_out", "too_slow"])
def test_the_backlog_of_a_cycle_is_read_or_counted_in_a_reload(desk, pause):
    """100 bags circle between two nodes. Each node numbers what it sends, and notes the numbers that it reads."""
    nodes = """
        @node
        class Runner(Forward):
            def __init__(self, config):
                self.sent = open(f"{config['name']}.sent", "a+", buffering=1)
                self.seen = open(f"{config['name']}.seen", "a", buffering=1)
                self.sent.seek(0)
                self.count = len(self.sent.readlines())

            def send(self, ctx):
                ctx.outputs.write("out", {"i": self.count})
                self.sent.write(f"{self.count}\\n")
                self.count += 1

            def start(self, ctx):
                for _ in range(ctx.config["bags"]):
                    self.send(ctx)

            def process(self, ctx):
                if bag := ctx.inputs.read("inp"):
                    self.seen.write(f"{bag['i']}\\n")
                    if ctx.config["bags"]:
                        self.send(ctx)
                        time.sleep(ctx.config["pause"])

            def stop(self, ctx):
                self.send(ctx)
    """
    wiring = """
        a, z = (b.add(Runner, name=name, config={"name": name, "bags": %d, "pause": %r}) for name in "az")
        b.connect(a.output("out"), z.input("inp"), capacity=1024)
        b.connect(z.output("out"), a.input("inp"), capacity=1024)
    """
    project = keep(desk, "circle", wiring % (50, pause), nodes)
    for name in "az":
        desk.wait_flowing("circle", name)
    links = {name: desk.link("circle", name)["id"] for name in "az"}
    keep(desk, "circle", wiring % (0, 0), nodes)  # these pass nothing on, so the cycle comes to rest

    def numbers(file):
        return [int(line) for line in (project / file).read_text().split("\n")[:-1]]

    def at_rest(name):
        link = desk.link("circle", name)
        return link["metrics"]["queued"] == 0 and link["metrics"]["received"] == len(numbers(f"{name}.seen")) and link

    dropped = 0
    for source, target in "az", "za":
        link = wait_for(lambda target=target: at_rest(target), "an empty queue")
        sent, read, counts = numbers(f"{source}.sent"), numbers(f"{target}.seen"), link["metrics"]
        assert link["id"] == links[target] and read == sorted(set(read) & set(sent))
        assert (counts["sent"], counts["dropped"]) == (len(sent), len(sent) - len(read))
        dropped += counts["dropped"]
    assert dropped or not pause


def test_sources_stop_first_and_start_last_across_streams(desk):
    farewell = """
        @node(interval_ms=20)
        class Ticker(Ticker):
            def stop(self, ctx):
                time.sleep(0.3)
                ctx.outputs.write("out", {"i": -1})
    """
    project = keep(desk, "reader", READER % 1024, LATE)
    keep(desk, "source", SOURCE, farewell)
    wait_seen(project)
    desk.runtime.terminate()
    assert desk.runtime.wait(30) == 0
    assert seen(project)[-1] == -1

    (project / "seen").unlink()
    (project / "wait").touch()
    desk.start_runtime()
    wait_for(lambda: desk.streams() == {"reader": "kept", "source": "kept"}, "the streams' return")
    wait_for(lambda: (project / "seen").exists(), "the reader's setup")
    (project / "wait").unlink()
    wait_seen(project)
    assert seen(project)[:10] == list(range(10))


def test_what_a_late_source_writes_at_a_shutdown_is_counted_in_the_readers_stream(desk):
    # The reader gives up on its source after 4 s. It suspends the runtime, which would soon kill that source.
    impatient = """
        import signal

        @node
        class Late(Drain):
            def stop(self, ctx):
                os.kill(os.getppid(), signal.SIGSTOP)
                open("stopped", "w").close()
    """
    slow = """
        import signal

        @node(interval_ms=20)
        class Ticker(Ticker):
            def stop(self, ctx):
                while not os.path.exists("../reader/stopped"):
                    time.sleep(0.01)
                ctx.outputs.write("out", {"i": -1})
                os.kill(os.getppid(), signal.SIGCONT)
    """
    project = keep(desk, "reader", READER % 1024, impatient)
    keep(desk, "source", SOURCE, slow)
    wait_seen(project)
    desk.runtime.terminate()
    assert desk.runtime.wait(30) == 0
    log = "".join(file.read_text() for file in project.glob(".streamlib/logs/*"))
    assert -1 not in seen(project) and "dropped 1 of" in log


def test_a_link_that_a_stop_has_cut_begins_again(desk):
    lingering = """
        @node
        class Late(Drain):
            def teardown(self, ctx):
                open("ending", "w").close()
                time.sleep(3)
    """
    keep(desk, "source", SOURCE)
    project = keep(desk, "reader", READER % 1024, lingering)
    link = desk.link("reader", "late")["id"]
    desk.background("stop", "reader")
    wait_for((project / "ending").exists, "the teardown")
    desk.write_project("reader", READER % 1024, LATE)
    desk.call("run", "-d", cwd=project)
    assert desk.link("reader", "late")["id"] != link


def test_strict_judges_no_drop_from_before_it_applied(desk):
    wiring = """
        source = b.add(Ticker, config={"limit": 100}).output("out")
        b.connect(source, b.add(Late).input("inp"), delivery_profile="%s", capacity=%d)
        b.add(Ticker, name="endless")
    """
    slow = """
        @node
        class Late(Drain):
            def start(self, ctx):
                time.sleep(0.3)
    """
    project = keep(desk, "lossy", wiring % ("ordered", 1), slow)
    wait_for(lambda: desk.states("lossy")["late"] == "Stopped", "the reader's end")
    dropped = desk.link("lossy", "late")["metrics"]["dropped"]
    desk.write_project("lossy", wiring % ("ordered", 100), slow)
    desk.call("run", "-d", "--strict", cwd=project)
    wait_for(lambda: desk.states("lossy")["late"] == "Stopped", "the reader's second end")
    assert desk.link("lossy", "late")["metrics"]["dropped"] == dropped > 0 and desk.streams() == {"lossy": "kept"}
