"""Logs that are left on: floods, rotation, the size cap, a full disk and secrets."""

import json
import resource

from support.desk import parse, wait_for

MIB = 1 << 20

CHATTER = """
    @node(interval_ms=0)
    class Chatter:
        def __init__(self, config):
            self.count, self.text = config["count"], "x" * config.get("size", 0)

        def process(self, ctx):
            for i in range(self.count):
                log.info("said", i=i, text=self.text) if ctx.config.get("log") else print("said", self.text)
            ctx.finish()
"""


def files_of(project):
    return list(project.glob(".streamlib/logs/*.jsonl"))


def said_and_lost(records):
    said = sum(record["message"].startswith("said") for record in records)
    return said, sum(record["attrs"].get("records_lost", 0) for record in records)


def test_every_record_of_a_flood_is_written_or_counted(desk):
    wiring = 'b.add(Chatter, config={"count": 30_000})\nb.add(Chatter, config={"count": 30_000, "log": True})'
    said, lost = said_and_lost(desk.run_to_end("flood", wiring, CHATTER).records)
    assert said + lost == 60_000 and said > 1000


def test_a_suspended_runtime_does_not_stop_a_node_that_logs(desk):
    nodes = """
        @node(execution="manual")
        class Eager:
            def start(self, ctx):
                while not os.path.exists("go"):
                    time.sleep(0.01)
                for i in range(5000):
                    log.info("said")
                open("done", "w").close()
    """
    project = desk.launch("eager", "b.add(Eager)", nodes).project
    with desk.suspended(desk.runtime.pid):
        (project / "go").touch()
        wait_for((project / "done").exists, "the node's last record")
    wait_for(lambda: sum(said_and_lost(desk.records("eager"))) == 5000, "counts that add up")
    assert desk.graph("eager")["log"]["records_lost"] == said_and_lost(desk.records("eager"))[1] > 0


def test_files_rotate_and_the_oldest_go_at_the_cap(desk):
    project = desk.write_project("big", 'b.add(Chatter, config={"count": 9000, "size": 16_000})', CHATTER)
    folder = project / ".streamlib/logs"
    folder.mkdir(parents=True)
    old = [folder / f"R{'a' * 24}-{name}-{1000 + i}.jsonl" for i, name in enumerate(["big-2", *["big"] * 9])]
    for path in old:
        with path.open("wb") as file:
            file.truncate(100 * MIB)
    desk.call("run", "-d", cwd=project)
    while not any(path.name.endswith(".1.jsonl") for path in files_of(project)):  # a slow disk loses some of a flood
        wait_for(lambda: desk.states("big") == {"chatter": "Stopped"}, "the flood's end", seconds=60)
        desk.call("logs", "--stream", "big", "-n", 1)
        if not any(path.name.endswith(".1.jsonl") for path in files_of(project)):
            desk.call("restart", "big", "chatter")
    desk.call("stop", "big")

    (full,) = folder.glob("*.1.jsonl")
    assert 99 * MIB < full.stat().st_size <= 100 * MIB
    with full.open() as lines:
        assert all(json.loads(line)["stream"] == "big" for line in lines)
    assert [path.exists() for path in old[:2] + old[-2:]] == [True, False, True, True]
    assert sum(path.stat().st_size for path in files_of(project) if path != old[0]) <= 1024 * MIB
    assert any(
        "Most records come from chatter" in record["message"] for record in desk.records("big", "--level", "warn")
    )
    assert desk.records("big", "-n", 1)[0]["message"] == "stopped big"
    for path in files_of(project):
        path.unlink()


def test_a_full_disk_is_reported_and_stops_nothing(desk):
    nodes = """
        @node
        class Noisy(Drain):
            def process(self, ctx):
                log.info("said", i=ctx.inputs.read("inp")["i"])
    """
    wiring = 'b.connect(b.add(Ticker).output("out"), b.add(Noisy).input("inp"), delivery_profile="lossless")'
    run = desk.launch("full", wiring, nodes)
    (file,) = wait_for(lambda: files_of(run.project), "the log")
    # To the writer a limit on file size is a full disk, which cuts a write short, and it needs no mount.
    _, hard = resource.prlimit(desk.runtime.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(desk.runtime.pid, resource.RLIMIT_FSIZE, (file.stat().st_size + 20_000, hard))
    wait_for(lambda: desk.graph("full")["log"]["records_lost"] > 50, "losses")
    assert "File too large" in desk.graph("full")["log"]["error"]
    wait_for(lambda: "log records are being lost" in run.transcript.read_text(), "a warning")
    desk.wait_flowing("full", "noisy")

    resource.prlimit(desk.runtime.pid, resource.RLIMIT_FSIZE, (hard, hard))
    wait_for(lambda: "error" not in desk.graph("full")["log"], "recovery")
    desk.call("stop", "full")
    records = [parse(line) for line in file.read_text().splitlines()]
    numbers = [record["attrs"]["i"] for record in records if record["message"] == "said"]
    said, lost = said_and_lost(records)
    warnings_lost = lost - (numbers[-1] + 1 - said)
    assert lost > 50 and 0 <= warnings_lost <= run.transcript.read_text().count("are being lost")


def test_a_deleted_log_is_begun_again(desk):
    nodes = '@node(interval_ms=20)\nclass Clock:\n    def process(self, ctx):\n        log.info("tick")'
    project = desk.launch("clock", "b.add(Clock)", nodes).project
    (file,) = wait_for(lambda: files_of(project), "the log")
    file.unlink()
    wait_for(lambda: file.exists() and "tick" in file.read_text(), "a new file")
