"""Files that are right, though they look wrong."""

import io

import numpy
from PIL import Image

from support.footage import KEEPER, encode, ffmpeg, kept_frames, numbered


def test_they_play_as_they_are_with_no_warning(desk):
    film = encode(desk.folder / "film.mp4", numbered(20), "-pix_fmt yuv420p")
    endless = bytearray(ffmpeg("-i", film, "-c copy -movflags frag_keyframe+empty_moov -f mp4 -"))
    for box in b"mvhd", b"mdhd":
        at = endless.index(box) + 20
        endless[at : at + 4] = b"\xff" * 4
    (desk.folder / "endless").write_bytes(endless)
    encode(desk.folder / "nearly_square", numbered(1, 854, 480), "-vf setsar=1280/1281:max=2000 -f mp4")
    glass = numpy.full((2, 48, 64, 4), (200, 0, 0, 100))
    for name, codec in ("vp8", "libvpx -auto-alt-ref 0"), ("vp9", "libvpx-vp9"):
        encode(desk.folder / name, glass, f"-c:v {codec} -pix_fmt yuva420p -f webm")

    wiring = """
        keeper = b.add(Keeper)
        for name in "endless", "nearly_square", "vp8", "vp9":
            source = b.add(FileSource, name=name, config={"path": f"../{name}", "realtime": False})
            b.connect(source.output("video"), keeper.input("video"))
    """
    done = desk.run_to_end("films", wiring, KEEPER, "--strict")
    kept = kept_frames(done.project)
    assert [record["message"] for record in done.records if record["level"] in ("warn", "error")] == []
    assert len(kept["endless"]) == 20 and kept["nearly_square"][0].width == 854
    for name in "vp8", "vp9":
        assert abs(kept[name][-1].pixels.astype(int) - (200, 0, 0, 100)).max() <= 3


def test_a_format_that_ffmpeg_lacks_is_named_and_not_called_damaged(desk):
    animation, pictures = io.BytesIO(), [Image.fromarray(image.astype("u1")) for image in numbered(3)]
    pictures[0].save(animation, "WEBP", save_all=True, append_images=pictures[1:], lossless=True)
    film = encode(desk.folder / "film.mp4", numbered(3), "-c:v rawvideo -pix_fmt uyvy422 -f mov").read_bytes()
    files = {
        "an animated WebP": animation.getvalue(),
        "a HEIF image": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic\0\0\0\x08mdat",
        "no decoder for its video (zzzz)": film.replace(b"2vuy", b"zzzz"),
    }
    for words, data in files.items():
        (desk.folder / "in").write_bytes(data)
        wiring = 'b.connect(b.add(FileSource, config={"path": "../in"}).output("video"), b.add(Drain).input("inp"))'
        refusal = desk.refusal("run", cwd=desk.write_project("wrong", wiring))
        assert words in refusal and "damaged" not in refusal
