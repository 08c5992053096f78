"""`tatolab record`. However it ends, what it says must be true of its file, and the file must count what it lacks."""

import contextlib
import json
import re
import shutil
import signal
import struct
from collections import Counter

import msgpack
from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader
from zstandard import ZstdError

from .machine import require
from .project import cargo

CHANNELS = ("plant/steady/out", "porch/bell/out")
# What the official reader raises at the place where a file was cut.
CUT_SHORT = (EndOfFile, struct.error, ZstdError)


def check_sequence(topic, last, turn, dropped, in_doubt):
    """`dropped` is what the file counts between those two bags."""
    missing = turn - last - 1
    is_counted = dropped <= missing <= dropped + sum(last < each < turn for each in in_doubt)
    require(is_counted, f"a recording of {topic} goes from bag {last} to {turn}, and counts {dropped} as dropped")


class Recorder:
    def __init__(self, machine):
        self.machine = machine
        self.folder = machine.records / "media/recordings"
        self.file = self.folder / "chaos.mcap"
        self.child = None

    def start(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.child = self.machine.start("record", *CHANNELS, "--out", self.file)
        self.runtime = self.machine.runtime
        self.excuses = []  # words that its error may have
        self.is_deleted = False

    def has_begun(self):
        return "recording to" in self.child.err.read_text()

    def is_recording(self):
        return self.child and self.child.poll() is None and not self.excuses and self.has_begun()

    def node_pid(self):
        graph = json.loads(self.machine.call("graph", "--stream", f"record-{self.child.pid}"))
        return graph["nodes"][0]["components"]["pid"]

    def delete(self, with_folder):
        self.excuses.append("deleted")
        self.is_deleted = True
        shutil.rmtree(self.folder) if with_folder else self.file.unlink()

    def keep_going(self):
        if self.child and self.child.poll() is not None:
            self.judge()
        if not self.child:
            self.start()

    def finish(self):
        """Ends it as a user would. One that has lost its file has to end by itself."""
        if not self.child:
            return
        child, wait = self.child, self.machine.wait_until_none
        wait(lambda: child.poll() is None and not self.has_begun() and "the recorder has not begun")
        if not self.excuses:
            child.send_signal(signal.SIGINT)
        wait(lambda: child.poll() is None and f"the recorder has not ended: {child.err.read_text()}")
        self.judge()

    def judge(self):
        has_begun, child, self.child = self.has_begun(), self.child, None
        said = child.err.read_text() + child.out.read_text()
        ending = said.rpartition("error: ")[2]
        if child.returncode == 0:
            require(self.file.exists(), f"the recorder claims a file that is not there: {said}")
            claimed = int(re.search(r"(\d+) bags written", child.out.read_text())[1])
            require(self.read_file(is_whole=True) == claimed, f"the recording is not as the recorder says: {said}")
        else:
            # Before it begins, it is refused while a stream is away.
            is_excused = not has_begun or self.runtime.poll() is not None or any(w in ending for w in self.excuses)
            require(child.returncode == 1 and is_excused, f"the recorder ended with status {child.returncode}: {said}")
            if "holds what came before" in ending and not self.is_deleted:
                self.read_file(is_whole=False)
            is_claimed = "holds what came before" in ending and self.runtime.poll() is None
            require(not (is_claimed and self.is_deleted), f"the recorder claims a file that is not there: {said}")
        self.machine.checked["recordings"] += has_begun
        child.out.unlink()
        child.err.unlink()

    def read_file(self, is_whole):
        """Returns how many bags it has."""
        last, dropped, count = {}, Counter(), 0
        in_doubt = {topic: cargo.doubts(self.machine.records, topic.split("/")[1]) for topic in CHANNELS}
        with self.file.open("rb") as file, contextlib.suppress(*([] if is_whole else CUT_SHORT)):
            for _, channel, message in NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False):
                topic = channel.topic
                if topic.endswith("/drops"):
                    dropped[topic.removesuffix("/drops")] += json.loads(message.data)["dropped"]
                elif topic in CHANNELS:
                    bag = msgpack.unpackb(message.data)
                    require(cargo.is_whole(bag), f"bag {bag['turn']} of {topic} was recorded with wrong bytes")
                    if topic in last:
                        check_sequence(topic, last[topic], bag["turn"], dropped[topic], in_doubt[topic])
                    last[topic], dropped[topic] = bag["turn"], 0
                    count += 1
        self.machine.checked["bags recorded"] += count
        return count
