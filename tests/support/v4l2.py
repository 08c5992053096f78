"""V4L2 drivers in user space, behind fakes/fake_v4l2.c. The offsets are those of linux/videodev2.h on 64-bit Linux."""

import contextlib
import errno
import os
import selectors
import socket
import struct
import threading
import time
from collections import deque

from support.desk import BUILD, wait_for

CAPTURE, METADATA, STREAMING, DEVICE_CAPS = 0x1, 0x800000, 0x4000000, 0x80000000
OUTPUT, NEEDS_PIPELINE = 0x2, 0x20000000
DAMAGED, MONOTONIC = 0x40, 0x2000
BUFFER_SIZE = 65536
IOCTLS = {0: "querycap", 2: "enum_fmt", 5: "s_fmt", 8: "reqbufs", 9: "querybuf", 15: "qbuf", 17: "dqbuf"}
IOCTLS |= {18: "streamon", 22: "s_parm", 74: "enum_framesizes", 75: "enum_frameintervals"}
PIXEL_BYTES = {b"YUYV": 2, b"UYVY": 2, b"Y16 ": 2, b"NV12": 1, b"YU12": 1, b"GREY": 1, b"RGB3": 3}
SMALL = {(b"YUYV", 64, 48): [30]}


def hide_cameras(desk):
    """From now on the desk's commands see only the cameras that are plugged into it."""
    library = BUILD / "tests/fakes/libfake_v4l2.so"
    assert library.exists()
    desk.env["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {library}".strip()  # a sanitizer has to be first
    desk.env["FAKE_V4L2"] = str(desk.socket_folder)


def entry(items, index):
    if index >= len(items):
        raise OSError(errno.EINVAL, "the list's end")
    return items[index]


class Driver:
    """/dev/video<number>. `modes` has the rates of each (fourcc, width, height); `refuses` an errno for each call."""

    def __init__(self, desk, number, modes=SMALL, *, can=CAPTURE, refuses=(), padding=0, colour=(8, 0, 0)):
        self.modes, self.can, self.refuses, self.padding, self.colour = modes, can, dict(refuses), padding, colour
        self.path = desk.socket_folder / f"video{number}"
        self.memory = self.path.with_suffix(".memory").open("w+b", buffering=0)
        self.memory.truncate(4 * BUFFER_SIZE)
        self.empty, self.filled = deque(), deque()
        self.mode = self.fps = self.owner = None
        self.is_streaming = False
        self.sequence = 2**32 - 2  # about to wrap

        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(str(self.path))
        self.listener.listen()
        self.is_plugged = True
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def unplug(self):
        self.is_plugged = False
        self.thread.join()
        self.memory.close()

    def capture(self, data, *, skip=0, flags=MONOTONIC, stamp_ns=None):
        """Hands over one frame, after `skip` that were lost, and waits until it is dealt with. Returns its stamp."""
        wait_for(lambda: self.is_streaming, "the start of the capture")
        index, stamp_us = self.empty.popleft(), (stamp_ns or time.monotonic_ns()) // 1000
        os.pwrite(self.memory.fileno(), data, index * BUFFER_SIZE)
        self.sequence = (self.sequence + 1 + skip) % 2**32
        self.filled.append((index, len(data), flags, stamp_us if flags & MONOTONIC else 5, self.sequence))
        self.owner.send(b"\0")
        wait_for(lambda: index in self.empty, "the buffer's return")
        return stamp_us * 1000

    def serve(self):
        with selectors.DefaultSelector() as selector:
            selector.register(self.listener, selectors.EVENT_READ)
            while self.is_plugged:
                for key, _ in selector.select(0.05):
                    if key.fileobj is self.listener:
                        user = self.listener.accept()[0]
                        selector.register(user, selectors.EVENT_READ)
                        with contextlib.suppress(ConnectionError):
                            user.send(struct.pack("i", self.refuses.get("open", 0)))
                    elif not self.answer(key.fileobj):
                        selector.unregister(key.fileobj)
                        self.release(key.fileobj)
            self.path.unlink()
            for key in selector.get_map().values():
                key.fileobj.close()

    def release(self, user):
        user.close()
        if user is self.owner:
            self.owner, self.is_streaming = None, False

    def answer(self, user):
        with contextlib.suppress(ConnectionError):
            if not (request := user.recv(4096)):
                return False
            name, argument = IOCTLS[request[0]], bytearray(request[4:])
            error = self.refuses.get(name, 0)
            if name in ("s_fmt", "reqbufs") and self.owner not in (None, user):
                error = errno.EBUSY
            try:
                if not error:
                    getattr(self, name)(argument)
            except OSError as refusal:
                error = refusal.errno
            if name == "reqbufs" and not error:
                self.owner = user
            user.send(struct.pack("i", error) + argument)
            if self.filled and user is self.owner:
                user.send(b"\0")
            return True
        return False

    def querycap(self, argument):
        whole = CAPTURE | METADATA | STREAMING | DEVICE_CAPS
        struct.pack_into("16s32s32s3I", argument, 0, b"fake", b"Fake \x1b[2JCam", b"", 0, whole, self.can | STREAMING)

    def enum_fmt(self, argument):
        (index,) = struct.unpack_from("I", argument)
        argument[44:48] = entry(list(dict.fromkeys(mode[0] for mode in self.modes)), index)

    def enum_framesizes(self, argument):
        index, fourcc = struct.unpack_from("I4s", argument)
        struct.pack_into("3I", argument, 8, 1, *entry([mode[1:] for mode in self.modes if mode[0] == fourcc], index))

    def enum_frameintervals(self, argument):
        index, *mode = struct.unpack_from("I4s2I", argument)
        struct.pack_into("3I", argument, 16, 1, 1, entry(self.modes[tuple(mode)], index))

    def s_fmt(self, argument):
        width, height, fourcc = struct.unpack_from("2I4s", argument, 8)
        self.mode = fourcc, width, height
        stride = PIXEL_BYTES[fourcc] * width + self.padding if fourcc in PIXEL_BYTES else 0
        space, matrix, quantization = self.colour
        struct.pack_into("8I", argument, 24, stride, BUFFER_SIZE, space, 0xFEEDCAFE, 0, matrix, quantization, 0)

    def s_parm(self, argument):
        numerator, denominator = struct.unpack_from("2I", argument, 12)
        self.fps = denominator / numerator

    def reqbufs(self, argument):
        struct.pack_into("I", argument, 0, 3)  # fewer than it asks for
        self.empty.clear()

    def querybuf(self, argument):
        struct.pack_into("QI", argument, 64, argument[0] * BUFFER_SIZE, BUFFER_SIZE)

    def qbuf(self, argument):
        self.empty.append(argument[0])

    def streamon(self, argument):
        self.is_streaming = True

    def dqbuf(self, argument):
        if not self.filled:
            raise OSError(errno.EAGAIN, "no frame yet")
        index, size, flags, stamp_us, sequence = self.filled.popleft()
        struct.pack_into("4I8x2q16xI", argument, 0, index, 1, size, flags, *divmod(stamp_us, 10**6), sequence)
        struct.pack_into("2I", argument, 60, 1, index * BUFFER_SIZE)
