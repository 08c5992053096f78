"""From a project's files to a graph: names, config, settings, the project's Python, and every refusal."""

import os
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import numpy
import pytest

from support.desk import wait_for

CONFIGS = """
    import enum, pathlib
    from dataclasses import dataclass, field
    from typing import Literal, NotRequired, TypedDict

    class Mode(enum.Enum):
        FAST = "fast"
        EXACT = "exact"

    @dataclass
    class Zone:
        size: tuple[int, int] = (1, 1)
        label: str = ""

    @dataclass
    class Settings:
        level: float
        zone: "Zone" = field(default_factory=Zone)
        mode: Mode = Mode.FAST
        side: Literal["left", "right"] = "left"
        path: pathlib.Path | None = None
        api_token: str = ""
        def __post_init__(self):
            if self.level < 0:
                raise ValueError(f"no level below 0 for {self.api_token}")

    class Keys(TypedDict):
        count: int
        note: "NotRequired[str]"

    class Shows:
        def __init__(self, config):
            self.config = config
        def process(self, ctx):
            log.info(repr(self.config))
            ctx.finish()

    @node
    class Untyped(Shows): ...

    @node
    class Typed(Shows):
        def __init__(self, config: "Settings"):
            print("constructed")
            self.config = config

    @node
    class Inherits(Typed):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)

    @node
    class Keyed(Shows):
        def __init__(self, *, config: Keys):
            self.config = config
"""
MODELS = """
    import pydantic

    class Model(pydantic.BaseModel):
        rate: int = pydantic.Field(gt=0)
        password: str = ""

    @node
    class Modelled(Shows):
        def __init__(self, config: Model):
            self.config = config
"""
ODD_NODES = """
    class Bare(Ticker): ...

    @node
    class Waits:
        def process(self, ctx):
            yield

    @node
    class Needy:
        def __init__(self, width, height): ...

    @node
    class Lost:
        def __init__(self, config: "Nowhere"): ...

    def local_class():
        @node
        class Local: ...
        return Local
"""
PROBE = """
    @node
    class Probe:
        def process(self, ctx):
            ctx.finish()
            import importlib.util
            log.info("python", prefix=sys.prefix, sees_pytest=bool(importlib.util.find_spec("pytest")))
            frame = ctx.new_frame(1, 1)
            memoryview(frame)[0, 0, 2] = 7
            with frame.cpu() as pixels:
                log.info("pixels", values=pixels.tolist())
"""


def messages(done):
    return {r["node"]: r["message"] for r in done.records if r["source"] == "python" and not r["intercepted"]}


def attrs(done, message):
    return [r["attrs"] for r in done.records if r["message"] == message]


def assert_refused(desk, project, *words, flags=()):
    text = desk.refusal("run", *flags, cwd=project)
    assert all(word in text for word in words) and "hunter2" not in text, text
    assert "_load" not in text.replace(str(project), "") and "constructed" not in text, text
    return text


def test_each_kind_of_config_arrives(desk):
    wiring = """
        import numpy
        odd = {"inf": float("inf"), "big": 2**70, "labels": {0: "cat"}, "n": numpy.float32(0.5), "pair": (1, 2)}
        b.add(Untyped, config=odd | {"path": pathlib.Path("a"), "mode": Mode.EXACT, "$pairs": "\\0"})
        b.add(Untyped, name="empty")
        shared = {"level": 1, "zone": {"size": [3, 4]}, "mode": "exact", "path": "x/y"}
        b.add(Typed, config=shared)
        shared["level"] = 2
        b.add(Inherits, config=Settings(5.0, Zone((6, 7)), side="right"))
        b.add(Keyed, config={"count": 3})
        b.add(Modelled, config=Model(rate=8))
    """
    done = desk.run_to_end("configs", wiring, CONFIGS + MODELS, "--strict")
    assert messages(done) == {
        "untyped": "{'inf': inf, 'big': 1180591620717411303424, 'labels': {0: 'cat'}, 'n': 0.5, 'pair': [1, 2], "
        "'path': 'a', 'mode': 'exact', '$pairs': '\\x00'}",
        "empty": "{}",
        "typed": "Settings(level=1.0, zone=Zone(size=(3, 4), label=''), mode=<Mode.EXACT: 'exact'>, side='left', "
        "path=PosixPath('x/y'), api_token='')",
        "inherits": "Settings(level=5.0, zone=Zone(size=(6, 7), label=''), mode=<Mode.FAST: 'fast'>, side='right', "
        "path=None, api_token='')",
        "keyed": "{'count': 3}",
        "modelled": "Model(rate=8, password='')",
    }
    assert sum(r["message"] == "constructed" for r in done.records) == 2


def test_settings_follow_the_fields_type(desk):
    wiring = 'b.add(Typed, name="Cam.1"); b.add(Untyped, config={"a": 0}); b.add(Keyed)'
    settings = ["CAM.1.level=2", "cam.1.zone.label=007", "cam.1.api_token=1e3", "cam.1.path=12", "keyed.count=1"]
    settings += ["keyed.note=true", "untyped.a=[1, null]", "untyped.b=x=y", "untyped.c=", "untyped.d=False"]
    done = desk.run_to_end("tuned", wiring, CONFIGS, *[part for setting in settings for part in ("--set", setting)])
    assert messages(done) == {
        "cam.1": "Settings(level=2.0, zone=Zone(size=(1, 1), label='007'), mode=<Mode.FAST: 'fast'>, side='left', "
        "path=PosixPath('12'), api_token='1e3')",
        "untyped": "{'a': [1, None], 'b': 'x=y', 'c': '', 'd': False}",
        "keyed": "{'count': 1, 'note': 'true'}",
    }


def test_a_misspelt_hook_is_pointed_out(desk):
    nodes = """
        @node
        class Hasty:
            def set_up(self, ctx): ...
            def process_one(self, ctx): ...
            def process(self, ctx):
                ctx.finish()
    """
    done = desk.run_to_end("hasty", "b.add(Hasty)", nodes)
    assert "Hasty.set_up is not a hook. Did you mean `setup`?" in done.stderr and "process_one" not in done.stderr


def test_names_types_and_config_in_the_graph(desk):
    nodes = """
        @node(description="Has two inputs")
        class Ported(Forward):
            @node.input("Extra In", delivery_profile="newest")
            def extra(self): ...
    """
    wiring = """
        ticker = b.add(Ticker, config={"odd": float("nan")})
        b.add(Ticker)
        b.add(Ticker, name="Ticker")
        b.add(Ticker, name="ticker-3")
        b.connect(ticker.output("out"), b.add(Ported, name="Café/Bar").input("extra in"))
        b.add(DisplayWindow)
        b.add(DisplayWindow)
        b.expose(ticker.output("out"))
        b.expose(ticker.output("out"), Exposure.PUBLIC)
    """
    desk.launch("named", wiring, nodes, flags=["--set", "displaywindow-2.title=12", "--set", "displaywindow.width=64"])
    graph = desk.graph("named")
    assert [(node["name"], node["type"], node["config"]) for node in graph["nodes"]] == [
        ("ticker-2", "parts:Ticker", {"odd": "NaN"}),
        ("ticker-4", "parts:Ticker", {}),
        ("ticker", "parts:Ticker", {}),
        ("ticker-3", "parts:Ticker", {}),
        ("cafe-bar", "stream:Ported", {}),
        ("displaywindow", "tatolab.stream:DisplayWindow", {"width": 64}),
        ("displaywindow-2", "tatolab.stream:DisplayWindow", {"title": "12"}),
    ]
    assert [port["name"] for port in graph["nodes"][4]["ports"]["inputs"]] == ["inp", "extra-in"]
    assert graph["nodes"][4]["description"] == "Has two inputs"
    assert graph["exposed"] == [{"node": "ticker-2", "port": "out", "level": "public"}]


def test_a_bad_config_is_refused_with_node_key_and_choices(desk):
    cases = {
        'Typed, config={"level": 1, "levl": 2}': ["node typed", "'levl' is unknown", "level, zone, mode"],
        "Typed": ["node typed", "'level' is missing"],
        'Typed, config={"level": "high"}': ["'level' must be a number, not text"],
        'Typed, config={"level": 1, "zone": {"size": [1, 2.5]}}': ["'zone.size[1]' must be a whole number"],
        'Typed, config={"level": 1, "mode": "slow"}': ["'mode' must be one of: fast, exact"],
        'Typed, config={"level": -1, "api_token": "hunter2"}': ["node typed", "no level below 0"],
        'Keyed, config={"count": True}': ["node keyed", "'count' must be a whole number"],
        'Forward, config={"speed": 1}': ["node forward takes no config", "speed"],
        'Untyped, config={"password": "hunter2", "on": print}': ["'on'", "cannot travel", "stream.py:"],
        'TestPatternSource, name="cam", config={"widht": 1}': ["cam", "widht", "width"],
    }
    for arguments, words in cases.items():
        assert_refused(desk, desk.write_project("bad", f"b.add({arguments})", CONFIGS), *words)
    for config, words in {'{"rate": 0, "password": "hunter2"}': "greater than 0", '{"rat": 1}': "rate, pass"}.items():
        project = desk.write_project("bad", f"b.add(Modelled, config={config})", CONFIGS + MODELS)
        assert_refused(desk, project, "node modelled", words)

    project = desk.write_project("bad", "b.add(Ticker); b.add(Drain)")
    assert_refused(desk, project, "tiker", "ticker, drain", flags=["--set", "tiker.password=hunter2"])
    assert_refused(desk, project, "node.key=value", flags=["--set", "password=hunter2"])
    assert desk.streams() == {}


def test_a_misuse_of_the_sdk_is_refused_with_advice(desk):
    cases = {
        "b.add(Bare)": ["Bare is not a node", "@node"],
        "b.add(Ticker({}))": ["takes a node's class"],
        "b.add(local_class())": ["local_class.<locals>.Local", "top level"],
        "b.add(Waits)": ["Waits.process", "yield"],
        "b.add(Needy)": ["Needy.__init__"],
        "b.add(Lost)": ["node lost", "Nowhere"],
        'b.connect(b.add(Drain).input("inp"), b.add(Ticker).output("out"))': ["not an input and an output"],
        'b.connect(b.add(Ticker).output("oot"), b.add(Drain).input("inp"))': ["oot", "out"],
        'b.remote_output("node/port")': ["stream/node/port"],
        'b.expose(b.add(Ticker).output("out"), "open")': ["internal, private, public"],
        'node(execution="often")': ["reactive, continuous, manual"],
        "node(interval_ms=-1)": ["interval_ms"],
        "pass": ["no nodes"],
    }
    for wiring, words in cases.items():
        assert_refused(desk, desk.write_project("bad", wiring, ODD_NODES), *words)


def test_a_file_that_does_not_load_is_reported_with_its_line(desk):
    project = desk.folder / "files"
    project.mkdir()
    assert_refused(desk, project, "stream.py")
    (project / "helper.py").write_text("\n\nimport no_such_package\n")
    two = "from tatolab.stream import stream\n@stream\ndef one(b): ...\n@stream\ndef two(b): ...\ndef three(b): ...\n"
    cases = {
        'x = 1\nurl = = "rtsp://me:hunter2@camera"\n': ["stream.py:2: SyntaxError"],
        'url = = "http://camera/user=me_password=hunter2&pwd=hunter2"\n': ["me_password=***&pwd=***"],
        "import helper\n": ["helper.py:3: ModuleNotFoundError", "no_such_package", 'stream.py", line 1'],
        'print("printed first")\nraise SystemExit(3)\n': ["printed first", "stream.py:2: SystemExit"],
        "x = 1\n": ["has no stream", "@stream"],
        two: ["one, two", "stream.py:one"],
    }
    for source, words in cases.items():
        (project / "stream.py").write_text(source)
        assert "importlib" not in assert_refused(desk, project, *words)
    assert_refused(desk, project, "four", "one, two", flags=["stream.py:four"])
    assert_refused(desk, project, "three", "@stream above it", flags=["stream.py:three"])


def test_a_stream_file_with_any_name_place_and_encoding(desk):
    project = desk.folder / "a project"
    (project / "more streams").mkdir(parents=True)
    (desk.folder / "library").mkdir()
    finisher = "from tatolab.stream import *\n@node\nclass {}:\n def process(self, ctx): log.info('é'); ctx.finish()\n"
    (desk.folder / "library/far.py").write_text(finisher.format("Far"))
    (project / "more streams/near.py").write_text(finisher.format("Near"))
    source = finisher.format("Own") + "import sys\nsys.path.append('../library')\nimport far, near\n"
    source += "@stream\ndef odd(b): b.add(Own); b.add(far.Far); b.add(near.Near)\n"
    (project / "more streams/my-stream.v2.py").write_text(source, encoding="utf-8-sig", newline="\r\n")
    done = desk.call("run", "more streams/my-stream.v2.py", "--dir", project, "--strict", cwd=project)
    assert (done.stdout + done.stderr).count("é") == 3


def test_a_save_with_the_same_size_and_time_is_not_missed(desk):
    nodes = """
        import word

        @node
        class Says:
            def process(self, ctx):
                log.info(word.WORD)
                ctx.finish()
    """
    module = desk.write_project("saves", "b.add(Says)", nodes) / "word.py"
    for word in ("first", "other"):
        module.write_text(f"WORD = {word!r}\n")
        os.utime(module, (10**9, 10**9))
        done = desk.run_to_end("saves", "b.add(Says)", nodes)
        assert messages(done) == {"says": word}
        if word == "first":
            assert not list(done.project.glob("__pycache__"))
            subprocess.run([sys.executable, "-m", "py_compile", module], check=True)


def test_a_projects_own_venv_with_and_without_numpy(desk):
    venv = desk.write_project("own", "b.add(Probe)", PROBE) / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    done = desk.run_to_end("own", "b.add(Probe)", PROBE)
    assert attrs(done, "python") == [{"prefix": str(venv), "sees_pytest": False}]
    assert any("need numpy" in r["message"] and str(venv) in r["message"] for r in done.records)
    assert (done.project / ".streamlib/.gitignore").read_text() == "*\n"
    assert [entry.name for entry in (done.project / ".streamlib/sdk").iterdir()] == ["tatolab"]
    assert (done.project / ".streamlib/sdk/tatolab/py.typed").exists()

    packages = Path(sysconfig.get_path("purelib", "venv", {"base": venv}))
    for folder in Path(numpy.__file__).parents[1].glob("numpy*"):
        (packages / folder.name).symlink_to(folder)
    (packages / "installed.py").write_text("")
    done = desk.run_to_end("own", "import installed; b.add(Probe)", PROBE, "--strict")
    assert attrs(done, "pixels") == [{"values": [[[0, 0, 7, 0]]]}]
    assert list(packages.glob("__pycache__/installed.*.pyc"))


@pytest.mark.parametrize(
    ("disguise", "words"),
    [
        ("sys.version_info = (3, 9, 2); platform.python_version = lambda: '3.9.2'", "CPython 3.9.2"),
        ("sys.abiflags = 't'", "free-threaded"),
    ],
)
def test_an_unfit_python_is_refused(desk, disguise, words):
    project = desk.write_project("unfit", "b.add(Ticker)")
    python = project / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    script = f"""\
        #!{sys.executable}
        import ast, platform, sys
        del sys.argv[:2]
        code = compile(ast.parse(open(sys.argv[0]).read(), feature_version=(3, 4)), sys.argv[0], "exec")
        {disguise}
        exec(code)
    """
    python.write_text(textwrap.dedent(script))
    python.chmod(0o755)
    assert_refused(desk, project, words, "3.11 or newer")


def test_a_venv_whose_python_is_gone_is_refused(desk):
    project = desk.write_project("gone", "b.add(Ticker)")
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/python").symlink_to(desk.folder / "removed")
    assert_refused(desk, project, ".venv/bin/python", "Make the venv again")


def test_an_import_that_fails_only_in_the_node_is_a_failed_setup(desk):
    nodes = """
        if os.path.exists("loaded"):
            import no_such_package

        @node
        class Late: ...
    """
    desk.launch("late", 'open("loaded", "w").close(); b.add(Late)', nodes, settle=False)
    wait_for(lambda: "no_such_package" in desk.nodes("late")["late"].get("error_reason", ""), "the failed setup")


def test_which_parameter_takes_the_config(desk):
    nodes = """
    from typing import Annotated, Optional

    @node
    @dataclass(repr=False)
    class Field(Shows):
        threshold: float = 0.5
        config = property(lambda self: self.threshold)

    @node
    class Keyword(Shows):
        def __init__(self, *, gain=2): self.config = gain

    @node
    class Required(Shows):
        def __init__(self, options): self.config = options

    @node
    class Mapped(Shows):
        def __init__(self, options: "dict[str, Unknown] | None" = None): self.config = options

    @node
    class Nested(Shows):
        def __init__(self, config: Optional["Zone"]): self.config = config

    @node
    class Renamed(Shows):
        def __init__(self, zone: Annotated[Optional["Zone"], ""] = None): self.config = zone
    """
    wiring = """
        b.add(Field); b.add(Keyword)
        for cls in Required, Mapped, Nested, Renamed: b.add(cls, config={"label": "a"})
    """
    plain, zone = "{'label': 'a'}", "Zone(size=(1, 1), label='a')"
    expected = {"field": "0.5", "keyword": "2", "required": plain, "mapped": plain, "nested": zone, "renamed": zone}
    assert messages(desk.run_to_end("takes", wiring, CONFIGS + nodes, "--strict")) == expected
    project = desk.write_project("takes", 'b.add(Field, config={"threshold": 1})', CONFIGS + nodes)
    assert_refused(desk, project, "takes no config")


def test_secrets_of_every_form_are_hidden(desk):
    nodes = """
        import pydantic

        class Login(pydantic.BaseModel):
            key: pydantic.SecretStr
            secret_number: int = 0

        @node(execution="manual")
        class Typed:
            def __init__(self, config: Login): print("key is", config.key.get_secret_value())

        @node(execution="manual")
        class Untyped:
            def __init__(self, config): assert config["keys"] == ["hunter3"]
    """
    wiring = 'b.add(Typed); b.add(Untyped, config={"keys": [pydantic.SecretStr("hunter3")]})'
    settings = "typed.key=hunter2", "typed.secret_number=7", "untyped.password=48151623", "untyped.max_tokens=5"
    desk.launch("quiet", wiring, nodes, flags=[f"--set={setting}" for setting in settings])
    assert [node["config"] for node in desk.graph("quiet")["nodes"]] == [
        {"key": "***", "secret_number": "***"},
        {"keys": ["***"], "password": "***", "max_tokens": 5},
    ]
    assert desk.wait_logged("quiet", "key is")["message"] == "key is ***"


def test_a_load_error_hides_any_password_in_a_url(desk):
    nodes = """
        import dataclasses

        @dataclasses.dataclass
        class Place:
            url: str
            def __post_init__(self): raise ValueError(f"cannot use {self.url} today")

        @node
        class Picky:
            def __init__(self, config: Place): ...
    """
    for password in "1234/hunter2", "my hunter2", "a@b hunter2", "/":
        url, hidden = f"rtsp://admin:{password}@h", "rtsp://admin:***@h"
        assert_refused(desk, desk.write_project("bad", f"b.add(Picky, config={{'url': {url!r}}})", nodes), hidden)
        assert_refused(desk, desk.write_project("bad", "b.add(Picky)", nodes), hidden, flags=[f"--set=picky.url={url}"])
        assert_refused(desk, desk.write_project("bad", f"b.add(Typo, config={{'url': {url!r}}})"), hidden)
