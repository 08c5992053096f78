"""`decoder`, with whatever this machine has. Where there is a GPU, `auto` is the hardware's side of each comparison."""

import numpy
import pytest

from support.desk import wait_for
from support.footage import KEEPER, ffmpeg, kept_frames

# Each is (ffmpeg's options, whether NVDEC takes it).
VIDEOS = {
    "h264": ("-c:v libx264 -pix_fmt yuv420p", True),
    "h264-full-range": ("-c:v libx264 -pix_fmt yuvj420p", True),
    "h264-cropped": ("-c:v libx264 -pix_fmt yuv420p -x264-params crop-rect=6,4,2,0", True),
    "h265-10-bit": ("-c:v libx265 -pix_fmt yuv420p10le -x265-params log-level=none", True),
    "h264-rgb": ("-c:v libx264rgb", False),
}


def test_auto_says_what_decodes_and_gives_the_pixels_of_software(desk):
    wiring = "keeper = b.add(Keeper)\n"
    for name, (options, _) in VIDEOS.items():
        path = desk.folder / f"{name}.mp4"
        ffmpeg(f"-f lavfi -i testsrc2=s=642x362:r=25:d=0.8 {options}", path)
        for decoder in "auto", "software":
            config = {"path": str(path), "realtime": False, "decoder": decoder}
            source = f"b.add(FileSource, name='{name}-{decoder}', config={config})"
            wiring += f"b.connect({source}.output('video'), keeper.input('video'))\n"
    run = desk.run_to_end("decoding", wiring, KEEPER, "--strict")
    frames = kept_frames(desk.folder / "decoding")
    for name, (_, is_common) in VIDEOS.items():
        said = {
            decoder: [
                r["message"]
                for r in run.records
                if r.get("node") == f"{name}-{decoder}" and "decoding in" in r["message"]
            ]
            for decoder in ("auto", "software")
        }
        print(name, said)
        (choice,) = said["auto"]
        assert said["software"] == []
        assert choice.startswith("decoding in software, as ") or (
            is_common and choice.startswith("decoding in hardware")
        )
        assert len(frames[f"{name}-auto"]) == 20
        for ours, plain in zip(frames[f"{name}-auto"], frames[f"{name}-software"], strict=True):
            assert ours.position_ns == plain.position_ns and ours.color_info == plain.color_info
            assert numpy.abs(ours.pixels.astype(int) - plain.pixels).max() <= 2


@pytest.mark.parametrize("kind", ["H264Decoder", "H265Decoder"])
def test_a_decoder_that_was_asked_for_is_never_replaced(desk, kind):
    desk.env["CUDA_VISIBLE_DEVICES"] = ""
    desk.launch("gpu", f'b.add({kind}, name="decoder", config={{"decoder": "nvdec"}})', settle=False)
    reason = wait_for(lambda: desk.nodes("gpu")["decoder"].get("error_reason"), "the error")
    assert "cannot decode with nvdec: " in reason and 'Set `decoder` to "auto"' in reason
