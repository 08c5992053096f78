"""A virtual X screen, and what a user would do to a window on it."""

import ctypes
import os
import struct
import subprocess
from ctypes import POINTER, byref, c_char_p, c_int, c_long, c_uint, c_ulong, c_void_p

import numpy

from .desk import next_line, wait_for

WIDTH, HEIGHT = 640, 480


class ClientMessage(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        ("serial", c_ulong),
        ("send_event", c_int),
        ("display", c_void_p),
        ("window", c_ulong),
        ("message_type", c_ulong),
        ("format", c_int),
        ("data", c_long * 24),
    )


class Screen:
    def __init__(self, folder):
        self.memory = folder / "Xvfb_screen0"
        options = f"-displayfd 1 -nolisten tcp -noreset -nocursor -screen 0 {WIDTH}x{HEIGHT}x24 -fbdir".split()
        env = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        self.server = subprocess.Popen(["Xvfb", *options, folder], stdout=subprocess.PIPE, env=env)
        self.name = f":{int(next_line(self.server.stdout))}"

        self.x = ctypes.CDLL("libX11.so.6")
        self.x.XOpenDisplay.restype = c_void_p
        self.x.XDefaultRootWindow.restype = self.x.XInternAtom.restype = c_ulong
        self.display = c_void_p(self.x.XOpenDisplay(self.name.encode()))
        assert self.display

    def close(self):
        if self.server.returncode is None:
            self.x.XCloseDisplay(self.display)
            self.server.terminate()
            self.server.communicate()

    def _call(self, function, window, *args):
        result = getattr(self.x, function)(self.display, c_ulong(window), *args)
        self.x.XSync(self.display, 0)
        return result

    def _atom(self, name):
        return self.x.XInternAtom(self.display, name.encode(), 0)

    def windows(self):
        """Top-level windows by title. Ask only while none is being opened or closed."""
        children, count, unused = POINTER(c_ulong)(), c_uint(), c_ulong()
        root = self.x.XDefaultRootWindow(self.display)
        self._call("XQueryTree", root, byref(unused), byref(unused), byref(children), byref(count))
        found = {self._title(window): window for window in children[: count.value]}
        self.x.XFree(children)
        return found

    def _title(self, window):
        text, unused = c_char_p(), byref(c_ulong())
        request = c_ulong(self._atom("_NET_WM_NAME")), c_long(0), c_long(256), 0, c_ulong(0)
        self._call("XGetWindowProperty", window, *request, unused, unused, unused, unused, byref(text))
        title = (text.value or b"").decode()
        self.x.XFree(text)
        return title

    def size(self, window):
        width, height, unused = c_uint(), c_uint(), byref(c_ulong())
        self._call("XGetGeometry", window, unused, unused, unused, byref(width), byref(height), unused, unused)
        return width.value, height.value

    def place(self, window, x, y, width, height):
        self._call("XMoveResizeWindow", window, x, y, width, height)

    def cover_and_uncover(self):
        root = self.x.XDefaultRootWindow(self.display)
        self.x.XCreateSimpleWindow.restype = c_ulong
        cover = self._call("XCreateSimpleWindow", root, 0, 0, WIDTH, HEIGHT, 0, c_ulong(0), c_ulong(0x808080))
        self._call("XMapRaised", cover)
        wait_for(lambda: (self.screenshot() == 0x80).all(), "the cover")
        self._call("XDestroyWindow", cover)

    def press_close_button(self, window):
        message = ClientMessage(type=33, window=window, message_type=self._atom("WM_PROTOCOLS"), format=32)
        message.data[0] = self._atom("WM_DELETE_WINDOW")
        self._call("XSendEvent", window, 0, c_long(0), byref(message))

    def screenshot(self):
        """RGB, from the file in XWD format where the server keeps its screen."""
        data = self.memory.read_bytes()
        header = struct.unpack_from(">25I", data)
        start = header[0] + 12 * header[19]  # past the colour table
        return numpy.frombuffer(data, numpy.uint8, HEIGHT * WIDTH * 4, start).reshape(HEIGHT, WIDTH, 4)[:, :, 2::-1]
