"""What a 1080p H.264 frame costs, beside ffmpeg doing the same job in its own formats.

A turn runs the whole command twice, on a short file and on a long one. The difference is the cost of the extra frames,
so start-up and exit cancel in the same way on both sides. What they cost is a figure of its own.
"""

import re
import resource
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from bench import footage
from bench.processes import cpu_seconds, runtime_pid, with_descendants
from bench.row import Contender, Figures, Row, Target, run_commands, run_stream
from bench.work import Job
from tools.private_runtime import Failure, PrivateRuntime

CPU, TIME, START_UP = "CPU ms a frame", "ms a frame", "start-up CPU ms"
# What H264Encoder does in software, by default.
X264 = "-c:v libx264 -preset veryfast -tune zerolatency -thread_type slice -crf 23 -x264-params scenecut=0"
SYNC_POINTS = "-g 30000 -forced-idr 1 -force_key_frames expr:gte(t,n_forced*2)"

# Gives the words that read the first path and leave proof of their frames at the second.
Command = Callable[[str, Path], list[str]]
FrameCounter = Callable[[PrivateRuntime, Path], int]


def frames_reported(_runtime: PrivateRuntime, path: Path) -> int:
    """From the last `frame=N`, which is how ffmpeg reports its progress."""
    counts = re.findall(r"^frame=(\d+)", path.read_text(), re.MULTILINE)
    return int(counts[-1]) if counts else 0


def frames_recorded(runtime: PrivateRuntime, path: Path) -> int:
    options = "-v error -count_frames -show_entries stream=nb_read_frames -of json"
    (stream,) = runtime.ask(f"ffprobe {options} {shlex.quote(str(path))}")["streams"]
    return int(stream["nb_read_frames"])


def time_command(runtime: PrivateRuntime, job: Job, words: list[str]) -> tuple[float, float]:
    """Its seconds, and the CPU seconds of the command, of the runtime, and of every process that either started."""
    pid = runtime_pid(runtime)

    def used() -> float:
        # A node's time passes to the runtime when it is reaped.
        if not runtime.wait_until(lambda: with_descendants(pid) == [pid]):
            raise Failure("a node outlived its stream")
        commands = resource.getrusage(resource.RUSAGE_CHILDREN)
        return cpu_seconds([pid]) + commands.ru_utime + commands.ru_stime

    before, start = used(), time.perf_counter()
    run_commands(runtime, job, [words])
    return time.perf_counter() - start, used() - before


def per_frame(command: Command, count_frames: FrameCounter) -> Contender:
    def play(runtime: PrivateRuntime, job: Job, frames: int) -> tuple[float, float]:
        output = Path(job.folder, f"{frames}.mp4" if count_frames is frames_recorded else f"{frames}.txt")
        times = time_command(runtime, job, command(footage.clip(runtime, frames), output))
        if (found := count_frames(runtime, output) if output.exists() else 0) != frames:
            raise Failure(f"{found} of {frames} frames arrived")
        return times

    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        # The first run fills the caches, which would otherwise slow the short one and flatter the difference.
        play(runtime, job, 1)
        short_seconds, short_cpu = play(runtime, job, job.warm_up)
        seconds, cpu = play(runtime, job, job.count)
        extra = job.count - job.warm_up
        frame_cpu = (cpu - short_cpu) / extra
        return {
            CPU: 1000 * frame_cpu,
            TIME: 1000 * (seconds - short_seconds) / extra,
            START_UP: 1000 * (short_cpu - job.warm_up * frame_cpu),
        }

    return take_turn


def tatolab(function: str) -> Command:
    (words,) = run_stream(f"tatolab_video.py:{function}")
    return lambda source, output: [*words, "--set", f"source.path={source}", "--set", f"sink.path={output}"]


def ffmpeg_discarding(options: str) -> Command:
    """The null muxer takes each frame by reference, so ffmpeg neither copies it nor hands it to another process."""
    words = [*options.split(), "-f", "null", "-"]
    return lambda source, output: [*footage.FFMPEG, "-progress", str(output), "-i", source, *words]


def ffmpeg_transcoding(source: str, output: Path) -> list[str]:
    options = f"{X264} {SYNC_POINTS} {footage.TAGS} -movflags frag_keyframe+empty_moov"
    return [*footage.FFMPEG, "-i", source, *options.split(), str(output)]


def row(title: str, frames: int, ours: Command, theirs: Command, count_frames: FrameCounter, bound: float) -> Row:
    contenders = {"tatolab": per_frame(ours, count_frames), "ffmpeg": per_frame(theirs, count_frames)}
    return Row(f"1080p H.264, {title}", frames, 0, contenders, [Target(CPU, "tatolab", "≤", bound, "ffmpeg")])


VIDEO_ROWS = {
    "decode": row(
        "decoded for a Python reader that looks at nothing",
        600,
        tatolab("decode"),
        ffmpeg_discarding(""),
        frames_reported,
        bound=1.15,
    ),
    "decode-rgb": row(
        "decoded, and every frame made 640×360 RGB",
        600,
        tatolab("decode_to_rgb"),
        ffmpeg_discarding("-vf scale=640:360:flags=area,format=rgb24"),
        frames_reported,
        bound=1,
    ),
    "transcode": row(
        "decoded, encoded again and written as MP4",
        200,
        tatolab("transcode"),
        ffmpeg_transcoding,
        frames_recorded,
        bound=1.08,
    ),
}
