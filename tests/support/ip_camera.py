"""An RTSP camera on 127.0.0.1 whose clocks, packets and logins a test can make wrong."""

import contextlib
import functools
import itertools
import re
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import time

from .footage import ffmpeg

VIDEO, AUDIO = 0, 1
AUDIO_RATE, AUDIO_SAMPLES = 8000, 160
PAYLOAD_BYTES = 300


@functools.cache
def frames_of(options="-qp 20"):
    """A group of ten frames of H.264, each a list of NAL units."""
    coding = f"-pix_fmt yuv420p -c:v libx264 -bf 0 -threads 1 {options} -bsf:v h264_metadata=aud=insert -f h264 -"
    data = ffmpeg("-f lavfi -i testsrc2=s=160x96:r=10:d=1", coding)
    frames = [re.split(b"\0\0+\1", frame)[1:] for frame in re.split(b"\0\0\0\1\x09", data)[1:]]
    return [[unit for unit in frame if unit[0] & 31 != 6] for frame in frames]


def self_signed(folder):
    pem = folder / "camera.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=camera -keyout - -out -"
    pem.write_bytes(subprocess.run(request.split(), capture_output=True, check=True).stdout)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    return tls


def fragments(unit):
    """RFC 6184's FU-A, for a unit that is too large for one packet."""
    if len(unit) <= PAYLOAD_BYTES:
        return [unit]
    starts = range(1, len(unit), PAYLOAD_BYTES)
    flags = [0x80 * (at == starts[0]) | 0x40 * (at == starts[-1]) | unit[0] & 31 for at in starts]
    heads = [bytes([unit[0] & 0xE0 | 28, flag]) for flag in flags]
    return [head + unit[at : at + PAYLOAD_BYTES] for head, at in zip(heads, starts, strict=True)]


class IpCamera(socketserver.ThreadingTCPServer):
    """`clock` and `audio_clock` turn true seconds into stamped ones; with no `audio_clock` there is no audio. The first
    `backlog` seconds are sent in two bursts. `loses(frame, part)` says whether a packet is left out. `sent` has each
    frame's time on the monotonic clock."""

    daemon_threads = True

    def __init__(
        self, *, fps=10, frames=None, clock=float, audio_clock=None, backlog=0, loses=None, digests=(), tls=None
    ):
        super().__init__(("127.0.0.1", 0), None)
        self.fps, self.frames, self.backlog, self.digests, self.tls = fps, frames or frames_of(), backlog, digests, tls
        self.clocks, self.loses = (clock, audio_clock), loses or (lambda *_: False)
        self.url = f"rtsp{'s' * bool(tls)}://me:secret@127.0.0.1:{self.server_address[1]}/live"
        self.sent = []
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def description(self):
        lines = ["v=0", "c=IN IP4 127.0.0.1", "m=video 0 RTP/AVP 96", "a=rtpmap:96 H264/90000", "a=control:0"]
        lines += ["m=audio 0 RTP/AVP 0", "a=control:1"] if self.clocks[AUDIO] else []
        return "".join(line + "\r\n" for line in lines)

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer = stack.enter_context(self.tls.wrap_socket(request, server_side=True)) if self.tls else request
            udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            udp.bind(("127.0.0.1", 0))
            senders, unsent = {}, bytearray()
            while (method := self.answer(peer, udp, senders, unsent)) != "PLAY":
                if not method:
                    return
            self.play(peer, senders, unsent)

    def answer(self, peer, udp, senders, unsent):
        text = ""
        while not text.endswith("\r\n\r\n"):
            if not (more := peer.recv(4096)):
                return None
            text += more.decode()
        method, address = text.split()[:2]
        status, headers, body = "200 OK", [re.search(r"CSeq: \d+", text)[0], "Session: 7"], ""
        if self.digests:
            status, method = "401 Unauthorized", "refused"
            headers += [f'WWW-Authenticate: Digest realm="r", nonce="n", algorithm="{name}"' for name in self.digests]
        elif method == "DESCRIBE":
            body = self.description()
        elif method == "SETUP":
            track, transport = int(address[-1]), re.search(r"Transport: [^\r]*", text)[0]
            if port := re.search(r"client_port=(\d+)", transport):
                senders[track] = lambda data: udp.sendto(data, ("127.0.0.1", int(port[1])))
                transport += ";server_port={0}-{0}".format(udp.getsockname()[1])
            else:
                senders[track] = lambda data: unsent.extend(struct.pack(">cBH", b"$", 2 * track, len(data)) + data)
            headers.append(transport)
        peer.sendall("\r\n".join([f"RTSP/1.0 {status}", *headers, f"Content-Length: {len(body)}", "", body]).encode())
        return method

    def play(self, peer, senders, unsent):
        began, counts, sequences = time.monotonic() - self.backlog, [0, 0], [itertools.count(), itertools.count()]
        intervals = 1 / self.fps, AUDIO_SAMPLES / AUDIO_RATE
        while True:
            seconds, track = min((counts[track] * intervals[track], track) for track in senders)
            number = counts[track]
            pause = 0.04 if self.backlog and (track, number) == (VIDEO, 5) else 0
            if unsent and (pause or seconds >= self.backlog):
                peer.sendall(unsent)
                unsent.clear()
            time.sleep(max(pause, began + seconds - time.monotonic()))
            counts[track] += 1
            if track == VIDEO:
                self.sent.append(time.monotonic() if seconds >= self.backlog else began + seconds)
                units = self.frames[number % len(self.frames)]
                payloads, kind, rate = [part for unit in units for part in fragments(unit)], 96, 90000
            else:
                payloads, kind, rate = [bytes([0x10, 0x90]) * (AUDIO_SAMPLES // 2)], 0, AUDIO_RATE
            stamp = (10**6 + round(self.clocks[track](seconds) * rate)) % 2**32
            for part, payload in enumerate(payloads):
                mark = 0x80 * (part == len(payloads) - 1)
                head = struct.pack(">BBHII", 0x80, mark | kind, next(sequences[track]) % 2**16, stamp, track + 1)
                if track == AUDIO or not self.loses(number, part):
                    senders[track](head + payload)
            with contextlib.suppress(BlockingIOError):  # what it asks from now on needs no answer
                if not self.tls and not peer.recv(4096, socket.MSG_DONTWAIT):
                    return
