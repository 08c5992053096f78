"""An ordinary program that subscribes or sends: `script.py NAME ROLE ADDRESS`. It ends when its tally says so."""

import asyncio
import collections
import contextlib
import os
import sys
import time

from cargo import Tally, array_is_whole, array_of, checksum, data_of, doubts, is_whole, pixels_of, size_of

import tatolab
from tatolab.stream import VideoFrame

RECORDS = os.environ["CHAOS_RECORDS"]
NAME, ROLE, ADDRESS = sys.argv[1:]
TALLY = Tally.open(f"{RECORDS}/{NAME}.script")
REFUSED = 3


class Reader:
    """With `is_numbered`, the turns that it misses must be those that the subscription counts."""

    def __init__(self, subscription, is_numbered):
        self.subscription, self.is_numbered = subscription, is_numbered
        self.held = collections.deque(maxlen=3)
        self.first = self.last = None
        self.count = self.dropped = 0

    def check(self, bag):
        frame = VideoFrame.from_bag(bag) if "surface_id" in bag else None
        self.held.append((bag, frame))
        for each, its_frame in self.held[0], self.held[-1]:
            assert is_whole(each) and array_is_whole(each), f"bag {each['turn']} has wrong bytes"
            assert not its_frame or bytes(memoryview(its_frame)) == pixels_of(each["number"]), "wrong pixels"
        if self.is_numbered:
            self.check_count(bag["turn"])
        TALLY[Tally.BAGS] += 1
        TALLY[Tally.FRAMES] += bool(frame) or "array" in bag

    def check_count(self, turn):
        """`dropped` also counts bags after this one. So the gaps lie between what it was before a read and after."""
        before, self.dropped = self.dropped, self.subscription.dropped
        assert not self.last or turn > self.last, f"bag {turn} came after bag {self.last}"
        if not self.first:
            self.first, self.dropped_at_first = turn, self.dropped
        self.last, self.count = turn, self.count + 1
        missing = turn - self.first + 1 - self.count
        story = f"{missing} are missing from bag {self.first} to {turn}, and {self.dropped} are counted"
        assert before - self.dropped_at_first <= missing, story
        if missing > self.dropped:
            in_doubt = sum(self.first < each < turn for each in doubts(RECORDS, ADDRESS.split("/")[1]))
            assert missing <= self.dropped + in_doubt, story


def subscribe(runtime):
    reader = Reader(runtime.subscribe(ADDRESS), is_numbered=True)
    with contextlib.suppress(EOFError):
        while not TALLY[Tally.TICKET]:
            if bag := reader.subscription.read(0.05):
                reader.check(bag)


def subscribe_async(runtime):
    async def read():
        async for bag in reader.subscription:
            reader.check(bag)

    async def read_until_told():
        task = asyncio.create_task(read())
        while not TALLY[Tally.TICKET] and not task.done():
            await asyncio.sleep(0.05)
        if task.done():
            task.result()

    reader = Reader(runtime.subscribe(ADDRESS), is_numbered=True)
    asyncio.run(read_until_told())


def letter(runtime, number):
    """In turn: plain, with a frame, with an array in shared memory, and with one that is copied."""
    import numpy

    bag = {"script": NAME, "number": number, "turn": number, "data": data_of(number)}
    if number % 4 == 1:
        width, height = size_of(number)
        pixels = numpy.frombuffer(pixels_of(number), "uint8").reshape(height, width, 4)
        bag["frame"] = frame = runtime.frame_from(pixels)
        bag |= frame.to_bag()
    elif number % 4:
        bag["array"] = numpy.frombuffer(array_of(number), "uint8")
    if number % 4 == 2:
        bag["array"], values = runtime.new_array(len(bag["array"]), "uint8"), bag["array"]
        bag["array"][:] = values
    return bag | {"checksum": checksum(bag)}


def send(runtime):
    """LAST is the last bag whose `send` returned."""
    reader = Reader(runtime.subscribe(ADDRESS.replace("letters", "copies")), is_numbered=False)
    while not TALLY[Tally.TICKET]:
        bag = letter(runtime, TALLY[Tally.LAST] + 1)
        frame = bag.pop("frame", None)  # which is held until it has been sent
        try:
            runtime.send(ADDRESS, bag)
            TALLY[Tally.LAST] += 1
        except RuntimeError as error:
            if "is not running" not in str(error):
                raise
        del frame
        with contextlib.suppress(EOFError):
            while copy := reader.subscription.read(0):
                reader.check(copy)
        time.sleep(0.005)


try:
    with tatolab.connect() as connection:
        {"subscribe": subscribe, "subscribe_async": subscribe_async, "send": send}[ROLE](connection)
except (ConnectionError, LookupError, RuntimeError) as refusal:
    is_away = isinstance(refusal, ConnectionError) or type(refusal) is LookupError or "is not running" in str(refusal)
    if not is_away:
        raise
    print(refusal, file=sys.stderr)
    sys.exit(REFUSED)
