"""What only the bridge decides: the largest bags, text that looks like an ID, a name in use, other versions, ends."""

import contextlib
import json
import shutil
from types import SimpleNamespace

import pytest

from support.desk import Desk, wait_for
from support.machines import Reader, Source, end_streams, flowing
from support.nats import Server
from support.nats_client import Wire


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site").resolve()
    with Server(folder / "server") as server, contextlib.ExitStack() as stack:
        garage, office = Desk(folder / "garage", "garage.home"), Desk(folder / "office", "office")
        for desk in garage, office:
            stack.callback(desk.close)
            desk.start_runtime()
            desk.call("join", server.url)
        yield SimpleNamespace(folder=folder, server=server, garage=garage, office=office)


@pytest.fixture
def site(shared_site):
    yield shared_site
    end_streams(shared_site.office)
    end_streams(shared_site.garage)


def test_the_largest_bag_arrives_with_its_4k_frame_and_other_ids_reach_no_frame(site):
    nodes = """
        import json

        PIXELS, DATA = bytes(range(240)) * (3840 * 2160 // 60), bytes(range(251)) * 66_840

        @node(interval_ms=10)
        class Large(Ticker):
            def process(self, ctx):
                if os.path.exists("go"):
                    os.unlink("go")
                    frame = ctx.new_frame(3840, 2160)
                    with frame.cpu() as pixels:
                        pixels.flat = memoryview(PIXELS)
                    # Slot 0 of the reader's machine is in use, by this very frame.
                    ctx.outputs.write("out", frame.to_bag() | {"data": DATA, "texts": ["0#1", "12#5000000000"]})

        @node
        class Inspector:
            @node.input(delivery_profile="ordered")
            def inp(self): ...

            def process(self, ctx):
                bag = ctx.inputs.read("inp")
                with VideoFrame.from_bag(bag).cpu() as pixels:
                    is_exact = pixels.tobytes() == PIXELS and bag["data"] == DATA
                with open("draft", "w") as file:
                    json.dump([is_exact, bag["texts"]], file)
                os.rename("draft", "verdict")
    """
    sending = 'b.expose(b.add(Large).output("out"), Exposure.PUBLIC)'
    receiving = 'b.connect(b.remote_output("garage.home/large/large/out"), b.add(Inspector).input("inp"))'
    source, reader = site.garage.launch("large", sending, nodes), site.office.launch("large", receiving, nodes)
    wait_for(lambda: site.office.link("large", "inspector")["state"] == "wired", "the wiring")
    (source.project / "go").touch()
    wait_for((reader.project / "verdict").exists, "the bag")
    assert json.loads((reader.project / "verdict").read_text()) == [True, ["0#1", "12#5000000000"]]


def test_a_run_that_ends_is_counted_to_its_end_also_in_an_outage(site):
    source = Source(site.garage, "ending")
    reader = Reader(site.office, "ending", source.address)

    def send(count):
        source.send(count)
        for file in source.project.glob("go-*"):
            file.unlink()

    def wait_sent(count):
        return reader.wait_link(lambda link: link["metrics"]["sent"] == count, f"word of {count} bags")

    def restart():
        site.garage.call("restart", "ending")
        site.garage.wait_running("ending")

    reader.wait_wired()
    send(1)
    wait_sent(1)
    restart()
    send(2)
    wait_sent(3)

    site.server.kill()
    try:
        reader.wait_awaiting("no_server")
        send(7)
        restart()
        send(5)
    finally:
        site.server.start()
    assert wait_sent(15)["network"]["lost"] == 12

    site.garage.call("expose", "ending", "numbered", "out")
    reader.wait_awaiting("not_exposed")
    site.garage.call("expose", "ending", "numbered", "out", "--public")
    reader.wait_wired()
    send(1)
    wait_sent(16)
    site.garage.call("stop", "ending")
    reader.wait_awaiting("not_running")
    assert reader.link()["network"]["uncounted_gaps"] == 0


def test_a_later_machine_of_the_same_name_stands_back(site):
    source, reader = flowing(site.garage, site.office, "first")
    with contextlib.closing(Desk(site.folder / "twin", "garage.home")) as twin:
        # `join` would refuse the name, so this is a machine whose disk was copied.
        (twin.folder / "state/tatolab").mkdir(0o700, parents=True)
        shutil.copy(site.garage.folder / "state/tatolab/joined.json", twin.folder / "state/tatolab")
        twin.start_runtime()
        curious = Reader(twin, "curious", "office/any/numbered/out")
        assert "garage.home is in use" in curious.wait_awaiting("machine_name_in_use")
        Source(twin, "first").go()
        reader.wait_bags(20)
        reader.audit(source)


def test_another_version_is_a_reason_on_both_sides(site):
    with Wire(site.server) as wire:
        reader = Reader(site.office, "modern", "future/any/numbered/out")

        def says_so(link):
            """Like a real machine it keeps answering, since one that falls silent is soon taken to be away."""
            wire.publish(b"tatolab.future.to.office", b'{"version": 4, "op": "version"}')
            return link.get("awaiting_remote_code") == "other_version"

        assert "future speaks version 4" in reader.wait_link(says_so, "the reason")["awaiting_remote_reason"]

        def answers():
            wire.publish(b"tatolab.past.to.office", b'{"version": 1, "op": "want", "outputs": ["a/b/c"]}')
            return [json.loads(body) for subject, body in wire.messages() if subject == b"tatolab.office.to.past"]

        answer = wait_for(answers, "an answer")[0]
        assert (answer["op"], answer["version"]) == ("version", 3)


def test_a_want_that_is_put_to_all_machines_is_heard_by_none(site):
    want = b'{"version": 3, "op": "want", "outputs": []}'
    with Wire(site.server) as wire:

        def answered():
            wire.publish(b"tatolab.crier.who", want)
            wire.publish(b"tatolab.caller.to.office", want)
            return b"tatolab.office.to.caller" in wire.everything()

        wait_for(answered, "an answer")
        assert b".to.crier" not in wire.everything()
