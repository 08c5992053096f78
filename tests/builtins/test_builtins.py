"""The generated classes and tables, and TestPatternSource."""

import subprocess
import sys

import numpy
import pytest

from support.desk import BUILD, REPOSITORY, wait_for
from support.footage import KEEPER, kept_frames

SECOND = 10**9
BARS = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 0)]


def test_the_python_classes_and_the_manual_are_not_stale():
    command = [sys.executable, REPOSITORY / "tools/generate_builtins.py", "--build", BUILD, "--check"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_each_built_in_has_a_typed_config_that_is_imported_only_when_used(desk):
    nodes = """
        assert monotonic_now_ns is clock.monotonic_now_ns
        import typing, tatolab.stream as sdk
        from tatolab._recording.replayer import ReplayConfig

        for cls in (getattr(sdk, name) for name in sdk.__all__ if hasattr(getattr(sdk, name), "_program")):
            config, fields = getattr(sdk, cls.__name__ + "Config"), cls._description["config"]
            assert list(config.__annotations__) == [field["name"] for field in fields]
            assert config.__required_keys__ == {field["name"] for field in fields if field["required"]}
        assert typing.get_type_hints(ReplaySourceConfig) == typing.get_type_hints(ReplayConfig)
        assert typing.get_type_hints(TestPatternSourceConfig)["pattern"] == typing.Literal["bars", "motion"]
    """
    desk.launch("typed", "b.add(TestPatternSource, config=TestPatternSourceConfig(width=64))", nodes)
    assert desk.graph("typed")["nodes"][0]["config"]["width"] == 64
    code = "import sys, tatolab.stream; assert not [name for name in sys.modules if '._builtin' in name]"
    subprocess.run([sys.executable, "-c", code], cwd=BUILD / "python", check=True)


def keep_patterns(desk, configs, limit):
    wiring = f"""
        keeper = b.add(Keeper, config={{"limit": {limit}}})
        for name, config in {configs!r}.items():
            b.connect(b.add(TestPatternSource, name=name, config=config).output("video"), keeper.input("video"))
    """
    project = desk.launch("patterns", wiring, KEEPER).project
    for name in configs:
        desk.wait_logged("patterns", f"kept enough of {name}/video")
    return kept_frames(project)


def test_bars_are_exact_and_still_at_any_size(desk):
    sizes = {"dot": (1, 1), "odd": (641, 481), "line": (8, 1)}
    configs = {name: {"width": width, "height": height, "fps": 29.97} for name, (width, height) in sizes.items()}
    kept = keep_patterns(desk, configs | {"plain": {}, "speck": {"width": 1, "height": 1, "pattern": "motion"}}, 6)

    for name, (width, height) in (sizes | {"plain": (1280, 720)}).items():
        row = [(*BARS[x * 8 // width], 1) for x in range(width)]
        for frame in kept[name][0], kept[name][-1]:
            assert frame.pixels.shape == (height, width, 4) == (frame.height, frame.width, 4)
            assert (frame.pixels == 255 * numpy.array(row)).all()
    assert kept["speck"][0].pixels.tolist() == [[[255] * 4]]
    srgb = {"primaries": "bt709", "transfer": "iec61966-2-1", "matrix": "identity", "range": "full"}
    assert kept["plain"][0].color_info == srgb


def test_the_shape_moves_and_then_rests(desk):
    sizes = {"wide": (160, 90), "tall": (4, 400)}
    configs = {name: {"width": w, "height": h, "fps": 12.5, "pattern": "motion"} for name, (w, h) in sizes.items()}
    kept = keep_patterns(desk, configs, 54)

    for name, axis in ("wide", 1), ("tall", 0):
        frames = kept[name]
        times = [(frame.timestamp_ns - frames[0].timestamp_ns) / SECOND for frame in frames]
        assert len(frames) <= times[-1] * 12.5 + 2, "more frames than its rate allows"
        assert times[-1] > 4
        for time, frame in zip(times, frames, strict=True):
            shape = frame.pixels[:, :, 0] == 255
            assert shape.mean() == pytest.approx(0.03, abs=0.002)
            assert frame.pixels[~shape][:, :3].max() < 64 and (frame.pixels[:, :, 3] == 255).all()
            covered = numpy.nonzero(shape)[axis]
            track = shape.shape[axis] - (covered.max() - covered.min() + 1)
            expected = numpy.interp(time % 8, [0, 2, 4, 6, 8], [0, track, track, 0, 0])
            assert covered.min() == pytest.approx(expected, abs=1)


def test_a_pattern_that_nothing_reads_makes_no_frames(desk):
    desk.launch("unread", 'b.add(TestPatternSource, name="source", config={"fps": 200})')
    wait_for(lambda: desk.nodes("unread")["source"]["metrics"]["process_calls"] > 5, "some ticks")
    metrics = desk.nodes("unread")["source"]["metrics"]
    assert (metrics["sent_bags_by_output_port"], metrics["frames_held"]) == ({"video": 0}, 0)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"width": 0}, "width"),
        ({"fps": 0}, "fps"),
        ({"pattern": "snow"}, "motion"),
        ({"width": 16384, "height": 16384}, "16384x16384 is more than a frame holds"),
    ],
)
def test_a_pattern_that_cannot_be_made_refuses_the_load(desk, config, words):
    project = desk.write_project("wrong", f"b.add(TestPatternSource, config={config!r})")
    assert words in desk.refusal("run", cwd=project)
