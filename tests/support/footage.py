"""Video files made by ffmpeg, and a node that keeps every frame that reaches it."""

import os
import pickle
import subprocess
from collections import defaultdict
from types import SimpleNamespace

import numpy

KEEPER = """
import pickle

@node
class Keeper:
    def __init__(self, config):
        self.limit = config.get("limit")  # for each source
        self.counts = {}

    @node.input(delivery_profile="lossless")
    def video(self): ...

    def setup(self, ctx):
        import numpy

    def process(self, ctx):
        bag, source = ctx.inputs.read_from_inbound_link("video")
        if bag is None or self.counts.setdefault(source, 0) == self.limit:
            return
        arrival = clock.monotonic_now_ns()
        with VideoFrame.from_bag(bag).cpu() as pixels, open("kept.pickle", "ab") as file:
            pickle.dump((source.split("/")[-2], dict(bag, pixels=pixels.copy(), arrival_ns=arrival)), file)
        self.counts[source] += 1
        if self.counts[source] == self.limit:
            log.info(f"kept enough of {source}")
"""


def kept_frames(project):
    """What the Keeper kept, by the node that sent it: each bag's keys, `pixels` and `arrival_ns`."""
    frames = defaultdict(list)
    with (project / "kept.pickle").open("rb") as file:
        while file.peek(1):
            source, frame = pickle.load(file)
            frames[source].append(SimpleNamespace(**frame))
    return frames


def run_tool(*command, data=b""):
    """Without AddressSanitizer's library, which would only slow another's program."""
    return subprocess.run(command, input=data, env=os.environ | {"LD_PRELOAD": ""}, capture_output=True, check=False)


def ffmpeg(*args, data=None):
    """Text arguments are split at spaces, paths are not."""
    words = [word for arg in args for word in (arg.split() if isinstance(arg, str) else [f"file:{arg}"])]
    done = run_tool("ffmpeg", "-v", "error", "-y", *words, data=data or b"")
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def encode(path, images, options, rate=25):
    """Writes RGB or RGBA `images` as a video."""
    images = numpy.array(images, dtype=numpy.uint8)
    _, height, width, channels = images.shape
    source = f"-f rawvideo -pix_fmt {'rgba' if channels == 4 else 'rgb24'} -s {width}x{height} -r {rate} -i -"
    ffmpeg(source, options, path, data=images.tobytes())
    return path


def encode_yuv(path, image, weights, options, tags="", *, bits=8, full=False):
    """Writes one RGB image, of 0 to 255, as 4:4:4 planes worked out here rather than by FFmpeg."""
    red, green, blue = numpy.moveaxis(numpy.asarray(image) / 255, -1, 0)
    red_weight, blue_weight = weights
    luma = red_weight * red + (1 - red_weight - blue_weight) * green + blue_weight * blue
    chroma = numpy.array([(blue - luma) / (2 - 2 * blue_weight), (red - luma) / (2 - 2 * red_weight)])
    top, unit = 2**bits - 1, 2 ** (bits - 8)
    if full:
        planes = [luma * top, *(chroma * top + 128 * unit)]
    else:
        planes = [(luma * 219 + 16) * unit, *((chroma * 224 + 128) * unit)]
    data = numpy.round(planes).clip(0, top).astype("u1" if bits == 8 else "<u2").tobytes()
    layout = "yuv444p" if bits == 8 else f"yuv444p{bits}le"
    # The input has the tags too, or FFmpeg 7 would convert it to match them.
    source = f"-f rawvideo -pix_fmt {layout} -s {luma.shape[1]}x{luma.shape[0]} {tags} -i -"
    ffmpeg(source, options, tags, path, data=data)
    stored = ffmpeg("-i", path, "-f rawvideo -")
    assert stored and data.startswith(stored), f"ffmpeg changed the planes of {path.name}"
    return path


def numbered(count, width=64, height=48):
    """Images whose brightness is their number."""
    return [numpy.full((height, width, 3), 10 + 4 * index) for index in range(count)]


def number_of(frame):
    return round((frame.pixels[:, :, :3].mean() - 10) / 4)
