"""How Python nodes run: hooks, executions, failures, threads, children and logging."""

import gzip
import itertools
import subprocess
import sys
import textwrap

from support.desk import wait_for


def said(done, node):
    """The messages of one node's own records, in order."""
    return [r["message"] for r in done.records if r.get("node") == node and r["source"] == "python"]


def attrs(done, message):
    return [r["attrs"] for r in done.records if r["message"] == message]


def test_hooks_run_in_order_and_stop_may_write(desk):
    nodes = """
        @node(interval_ms=1)
        class Life:
            def __init__(self): log.info("init")
            @node.output()
            def out(self): ...
            def setup(self, ctx): log.info("setup")
            def start(self, ctx): log.info("start")
            def process(self, ctx):
                log.info("process")
                ctx.finish()
            def stop(self, ctx):
                log.info("stop")
                ctx.outputs.write("out", {"last": "words"})
            def teardown(self, ctx): log.info("teardown")

        @node
        class Heir:
            @node.input(delivery_profile="ordered")
            def start(self): raise AssertionError("a port is not a hook")
            def setup(self, ctx: RuntimeContextFullAccess):
                now = clock.monotonic_now_ns()
                assert isinstance(ctx, RuntimeContextLimitedAccess) and now <= ctx.time <= time.monotonic_ns()
                assert abs(clock.to_wall_ns(now) - time.time_ns()) < 10**10
                log.info("ids", node=ctx.node_id, runtime=ctx.runtime_id, config=ctx.config, folder=os.getcwd())
            def process(self, ctx): log.info("got", **ctx.inputs.read("start"))
    """
    done = desk.run_to_end(
        "life", 'b.connect(b.add(Life).output("out"), b.add(Heir).input("start"))', nodes, "--strict"
    )
    assert said(done, "life") == ["init", "setup", "start", "process", "stop", "teardown"]
    assert attrs(done, "got") == [{"last": "words"}]
    (ids,) = [r for r in done.records if r["message"] == "ids"]
    expected = {"node": ids["processor_id"], "runtime": ids["runtime_id"], "config": {}, "folder": str(done.project)}
    assert ids["attrs"] == expected


def test_executions(desk):
    nodes = """
        import threading

        @node(execution="manual")
        class Threads:
            @node.output()
            def out(self): ...
            def process(self, ctx): raise AssertionError("manual")
            def start(self, ctx): threading.Thread(target=self.run, args=[ctx]).start()
            def run(self, ctx):
                def send(who):
                    for i in range(500):
                        ctx.outputs.write("out", {"who": who, "i": i})
                writers = [threading.Thread(target=send, args=[who]) for who in "abc"]
                for writer in writers: writer.start()
                for writer in writers: writer.join()
                ctx.finish()

        @node
        class Collect:
            def __init__(self): self.seen = {}
            @node.input(delivery_profile="lossless", capacity=2)
            def inp(self): ...
            def process(self, ctx):
                if bag := ctx.inputs.read("inp"):
                    self.seen.setdefault(bag["who"], []).append(bag["i"])
            def stop(self, ctx): log.info("collected", **self.seen)

        @node(interval_ms=20)
        class Beat:
            def start(self, ctx): self.times = []
            def process(self, ctx):
                self.times.append(ctx.time)
                if len(self.times) == 6:
                    log.info("beats", span=self.times[-1] - self.times[0])
                    ctx.finish()

        @node(interval_ms=5)
        class Impatient:
            @node.input(delivery_profile="newest")
            def inp(self): ...
            def process(self, ctx):
                log.info("nothing came", bag=ctx.inputs.read("inp"))
                sys.exit()
    """
    wiring = """
        b.connect(b.add(Threads).output("out"), b.add(Collect).input("inp"))
        b.add(Beat)
        b.connect(b.remote_output("no/such/output"), b.add(Impatient).input("inp"))
    """
    done = desk.run_to_end("kinds", wiring, nodes, "--strict")
    assert attrs(done, "collected") == [{who: list(range(500)) for who in "abc"}]
    assert attrs(done, "beats")[0]["span"] >= 80_000_000
    assert attrs(done, "nothing came") == [{"bag": None}]


def test_a_node_without_process_is_not_called_in_a_loop(desk):
    nodes = """
        @node
        class Empty: ...

        @node
        class Deaf:
            @node.input(delivery_profile="ordered")
            def inp(self): ...
    """
    wiring = """
        ticker = b.add(Ticker)
        b.add(Empty)
        b.connect(ticker.output("out"), b.add(Deaf).input("inp"))
    """
    desk.launch("idle", wiring, nodes)
    wait_for(lambda: desk.link("idle", "deaf")["metrics"]["dropped"] > 10, "drops")
    nodes = desk.nodes("idle")
    assert nodes["empty"]["metrics"]["process_calls"] == nodes["deaf"]["metrics"]["process_calls"] == 0


def test_failures_show_their_cause(desk):
    nodes = """
        import threading

        @node(interval_ms=1)
        class Raises:
            count = 0
            def process(self, ctx):
                self.count += 1
                self.divide()
            def divide(self): raise ValueError(f"bad call {self.count}")

        @node
        class BadInit:
            def __init__(self): raise KeyError("from init")

        @node
        class BadStart:
            def start(self, ctx): raise OSError("from start")

        @node
        class BadThread:
            def start(self, ctx): threading.Thread(target=lambda: 1 / 0).start()

        @node
        class Exits:
            def process(self, ctx): sys.exit("no licence")

        @node(timeout_s=0.05)
        class Slow:
            def process(self, ctx): time.sleep(60)
    """
    wiring = "for cls in Raises, BadInit, BadStart, BadThread, Exits, Slow: b.add(cls)"
    desk.launch("faults", wiring, nodes, settle=False)
    reasons = {
        "badinit": "KeyError: 'from init'",
        "badstart": "OSError: from start",
        "badthread": "ZeroDivisionError",
        "exits": "SystemExit: no licence",
        "slow": "timeout",
    }
    for name, reason in reasons.items():
        wait_for(lambda n=name, r=reason: r in desk.nodes("faults")[n].get("error_reason", ""), f"{name}'s error")

    wait_for(lambda: desk.nodes("faults")["raises"]["metrics"]["process_errors"] > 50, "many exceptions")
    raises = desk.nodes("faults")["raises"]
    assert (raises["state"], raises["restarts"]) == ("Running", 0)
    assert "ValueError: bad call" in str(raises["last_exception"])
    records = desk.records("faults", "--processor", "raises")
    (traced,) = [r for r in records if "Traceback" in r["message"]]
    assert (traced["level"], traced["source"]) == ("error", "python")
    assert "in divide" in traced["message"] and "bad call 1\n" in traced["message"] + "\n"
    (traced, *_) = [r for r in desk.records("faults", "--processor", "badinit") if "Traceback" in r["message"]]
    assert traced["message"].count("File ") == 1 and "stream.py" in traced["message"]


def test_children_get_nothing_of_the_node(desk):
    nodes = """
        import multiprocessing, subprocess

        def square(number):
            return number * number

        @node
        class Parent:
            @node.output()
            def out(self): ...
            def process(self, ctx):
                ctx.finish()
                self.frame = ctx.new_frame(2, 2)
                if not (child := os.fork()):
                    for use in (lambda: ctx.outputs.write("out", {}), lambda: ctx.new_frame(1, 1), ctx.finish):
                        try:
                            use()
                        except RuntimeError as error:
                            print("refused" if "fork" in str(error) else error)
                    del self.frame
                    return
                log.info("forked", status=os.waitpid(child, 0)[1])
                listing = subprocess.run(["ls", "/proc/self/fd"], close_fds=False, capture_output=True, text=True)
                log.info("descriptors", open=listing.stdout.split())
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    log.info("spawned", squares=pool.map(square, [2, 3]))
            def stop(self, ctx):
                log.info("kept", pixels=list(bytes(VideoFrame.from_bag(self.frame.to_bag()))))
    """
    done = desk.run_to_end("family", "b.add(Parent)", nodes, "--strict")
    assert said(done, "parent").count("refused") == 3
    assert attrs(done, "forked") == [{"status": 0}]
    assert attrs(done, "descriptors") == [{"open": ["0", "1", "2", "3"]}]  # the last is ls's own
    assert attrs(done, "spawned") == [{"squares": [4, 9]}]
    assert attrs(done, "kept") == [{"pixels": [0] * 16}]
    assert not list(done.project.rglob("__pycache__"))


def test_the_exit_saves_files_and_waits_for_no_thread(desk):
    nodes = """
        import atexit, gzip, threading

        @node
        class Tidy:
            def process(self, ctx):
                self.file = gzip.open("tidy.gz", "wt")
                self.file.write("closed")
                ctx.finish()

        @node
        class Lingers:
            def process(self, ctx):
                self.file = open("lingers.txt", "w")
                self.file.write("buffered")
                atexit.register(self.file.write, ", then at exit")
                threading.Thread(target=time.sleep, args=[600]).start()
                ctx.finish()
    """
    done = desk.run_to_end("ending", "b.add(Tidy); b.add(Lingers)", nodes, "--strict")
    assert (done.project / "lingers.txt").read_text() == "buffered, then at exit"
    assert gzip.decompress((done.project / "tidy.gz").read_bytes()) == b"closed"


def test_logging(desk):
    nodes = """
        import logging, pathlib
        import numpy as np

        logging.getLogger("early").info("at import")

        @node
        class Talker:
            def process(self, ctx):
                ctx.finish()
                for say in (log.trace, log.debug, log.info, log.warn, log.warning, log.error):
                    say("level")
                cycle = []
                cycle.append(cycle)
                log.info("values", single=np.float32(0.5), flag=np.bool_(True), nan=float("nan"), raw=b"xxx",
                         path=pathlib.PurePosixPath("a"), cycle=cycle, huge=2**70, message="m", odd="\\udcff")
                log.info("array", sliced=np.arange(10, 20)[::4])
                log.info(ValueError("not text"))
                library = logging.getLogger("some.library")
                library.debug("hidden")
                library.warning("%d left", 3)
                logging.basicConfig(level=logging.DEBUG, format="%(asctime)s %(message)s")
                library.debug("shown")
                try:
                    1 / 0
                except ZeroDivisionError:
                    library.critical("caught", exc_info=True)
    """
    done = desk.run_to_end("talk", 'log.info("loading", step=1); b.add(Talker)', nodes)
    assert "loading step=1" in done.stderr
    records = [r for r in done.records if r["source"] == "python"]
    levels = [(r["level"], r["target"]) for r in records if r["message"] == "level"]
    assert levels == list(zip(["trace", "debug", "info", "warn", "warn", "error"], itertools.repeat("stream")))
    plain = {"single": 0.5, "flag": True, "nan": "NaN", "raw": {"$bytes": 3, "base64": "eHh4"}, "message": "m"}
    shown = {"path": "PurePosixPath('a')", "cycle": "[[...]]", "huge": str(2**70), "odd": "'\\udcff'"}
    assert attrs(done, "values") == [plain | shown]
    assert [10, 14, 18] in attrs(done, "array")[0]["sliced"].values()
    assert "not text" in said(done, "talker") and not any(r["intercepted"] for r in records)

    bridged = [(r["target"], r["level"], r["message"].split("\n")[0]) for r in records if r["target"] != "stream"]
    assert bridged == [
        ("early", "info", "at import"),
        ("some.library", "warn", "3 left"),
        ("some.library", "debug", "shown"),
        ("some.library", "error", "caught"),
    ]
    assert records[-1]["message"].endswith("ZeroDivisionError: division by zero")


def test_a_plain_node_imports_little(desk):
    module = """
        import sys
        from tatolab.stream import Context, VideoFrame, log, node

        @node
        class Lean:
            def process(self, ctx):
                log.info("modules", names=list(sys.modules))
                ctx.finish()
    """
    project = desk.write_project("lean", "pass")
    (project / "lean.py").write_text(textwrap.dedent(module))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (modules,) = attrs(desk.run_to_end("lean", "import lean; b.add(lean.Lean)"), "modules")
    heavy = {"numpy", "dataclasses", "inspect", "traceback", "json", "logging", "threading", "typing", "re"}
    assert not heavy & set(modules["names"])


def test_the_exit_finishes_work_or_says_what_it_cut_short(desk):
    nodes = """
        import atexit, threading
        from concurrent.futures import ThreadPoolExecutor

        class Ends:
            def process(self, ctx): ctx.finish()

        @node
        class Pooled(Ends):
            def start(self, ctx):
                self.pool = ThreadPoolExecutor(1)
                self.pool.submit(time.sleep, 1)
                self.pool.submit(print, "saved")
                threading.Thread(target=time.sleep, args=[600], name="forgotten").start()

        @node
        class Hangs(Ends):
            def start(self, ctx): atexit.register(time.sleep, 600)
    """
    done = desk.run_to_end("late", "b.add(Pooled); b.add(Hangs)", nodes, "--strict")
    lines = {name: [m for m in said(done, name) if m.strip()] for name in ("pooled", "hangs")}
    assert len(lines["pooled"]) == 2 and "saved" in lines["pooled"] and "short: forgotten." in str(lines["pooled"])
    assert len(lines["hangs"]) == 1 and "cut short after 4 s" in lines["hangs"][0]


def test_only_methods_are_hooks(desk):
    nodes = """
        import threading

        @node
        class Shadowed:
            start = 0.0
            def __init__(self): self.stop, self.teardown = threading.Event(), lambda ctx: log.info("wrong")
            @staticmethod
            def setup(ctx): log.info("setup")
            def process(self, ctx): ctx.finish()
            def stop(self, ctx): log.info("stop")
    """
    assert said(desk.run_to_end("hooks", "b.add(Shadowed)", nodes, "--strict"), "shadowed") == ["setup", "stop"]


def test_basic_config_works_as_usual(desk):
    nodes = """
        import io, logging

        @node
        class Configures:
            def process(self, ctx):
                ctx.finish()
                logging.basicConfig(filename=None, filemode="w", stream=sys.stdout, level=logging.DEBUG)
                logging.basicConfig(level=logging.ERROR)
                logging.debug("first wins")
                logging.basicConfig(stream=(text := io.StringIO()), format="<%(message)s>", level="INFO", force=True)
                logging.debug("hidden")
                logging.info("both")
                assert text.getvalue() == "<both>\\n"
    """
    assert said(desk.run_to_end("logs", "b.add(Configures)", nodes, "--strict"), "configures") == ["first wins", "both"]


def test_groups_with_different_members_are_not_repeats(desk):
    nodes = """
        @node
        class Groups:
            kinds = [KeyError, KeyError, OSError]
            def process(self, ctx):
                if not self.kinds:
                    return ctx.finish()
                raise ExceptionGroup("outer", [ExceptionGroup("inner", [self.kinds.pop(0)("cause")])])
    """
    traces = [text for text in said(desk.run_to_end("groups", "b.add(Groups)", nodes), "groups") if "Traceback" in text]
    assert [("KeyError" in text, "OSError" in text) for text in traces] == [(True, False), (False, True)]
