"""1080p H.264 files for the video rows. Each is made once in a run, and every contender gets the same."""

import functools
import shlex

from tools.private_runtime import PrivateRuntime

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]
TAGS = "-colorspace bt709 -color_primaries bt709 -color_trc bt709"
CAMERA_FPS, CAMERA_GROUP_SECONDS, CAMERA_SECONDS = 15, 2, 120


def make(runtime: PrivateRuntime, name: str, options: str) -> str:
    path = str(runtime.folder / name)
    runtime.shell(f"{shlex.join(FFMPEG)} {options} {shlex.quote(path)}")
    return path


def encode(runtime: PrivateRuntime, frames: int, fps: int, options: str) -> str:
    """Moving shapes with a little grain."""
    source = f"-f lavfi -i testsrc2=1920x1080:{fps} -frames:v {frames} -vf noise=alls=4:allf=t"
    return make(runtime, f"{frames}-at-{fps}.mp4", f"{source} -c:v libx264 -preset veryfast {options} {TAGS}")


@functools.cache
def clip(runtime: PrivateRuntime, frames: int) -> str:
    """30 fps, at about the bit rate of a camera."""
    return encode(runtime, frames, 30, "-b:v 8M")


@functools.cache
def camera(runtime: PrivateRuntime) -> str:
    """As a network camera sends it, with no B-frames. One group of frames is repeated for longer than any trial."""
    group = encode(runtime, CAMERA_FPS * CAMERA_GROUP_SECONDS, CAMERA_FPS, "-b:v 4M -bf 0")
    repeats = CAMERA_SECONDS // CAMERA_GROUP_SECONDS - 1
    return make(runtime, "camera.mp4", f"-stream_loop {repeats} -i {shlex.quote(group)} -c copy")
