"""Times one whole command that decodes a file to RGBA, encodes that with x264 and writes fragmented MP4."""

import json
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

from bench.work import Report, current_job

TAGS = "-colorspace bt709 -color_primaries bt709 -color_trc bt709"
# What H264Encoder does in software, by default.
X264 = "-c:v libx264 -preset veryfast -tune zerolatency -thread_type slice -crf 23 -x264-params scenecut=0"
SYNC_POINTS = "-g 30000 -forced-idr 1 -force_key_frames expr:gte(t,n_forced*2)"
THROUGH_RGBA = "-vf format=rgba,scale=out_color_matrix=bt709,format=yuv420p"


def ffmpeg(options: str, *inputs: str) -> list[str]:
    return ["ffmpeg", "-nostdin", "-v", "error", *inputs, *options.split()]


def make_footage(path: Path, frames: int) -> None:
    """Moving shapes with a little grain, at about the bit rate of a camera."""
    options = f"-frames:v {frames} -vf noise=alls=4:allf=t -c:v libx264 -preset veryfast -b:v 8M {TAGS}"
    subprocess.run([*ffmpeg(options, "-f", "lavfi", "-i", "testsrc2=1920x1080:30"), path], check=True)


def command(contender: str, source: Path, target: Path) -> list[str]:
    if contender == "ffmpeg":
        options = f"{THROUGH_RGBA} {X264} {SYNC_POINTS} {TAGS} -movflags frag_keyframe+empty_moov"
        return [*ffmpeg(options, "-i", str(source)), str(target)]
    paths = ["--set", f"source.path={source}", "--set", f"sink.path={target}"]
    return ["tatolab", "run", "--strict", "bench/contenders/tatolab_transcode.py", *paths]


def count_frames(path: Path) -> int:
    options = ["-v", "error", "-count_frames", "-show_entries", "stream=nb_read_frames", "-of", "json"]
    (stream,) = json.loads(subprocess.check_output(["ffprobe", *options, path]))["streams"]
    return int(stream["nb_read_frames"])


def main() -> None:
    job = current_job()
    folder, frames = Path(job.folder), job.count - job.warm_up
    source, target = folder.parent / "footage.mp4", folder / "out.mp4"
    if not source.exists():  # every turn shares it
        make_footage(source, frames)

    start = time.perf_counter()
    subprocess.run(command(sys.argv[1], source, target), check=True)
    report = Report(frames, time.perf_counter() - start, 0, [])
    if (found := count_frames(target)) != frames:
        sys.exit(f"error: the recording has {found} of {frames} frames")
    for role in "sender", "receiver":
        (folder / f"{role}.json").write_text(json.dumps(asdict(report)))


if __name__ == "__main__":
    main()
