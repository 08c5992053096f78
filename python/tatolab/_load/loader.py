"""Finds a file's `@stream`, runs it, and reports whatever goes wrong as one error."""

import importlib.util
import json
import os
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from .. import _environment, _interpreter, _native, _project, _tracebacks
from ..stream._builder import StreamBuilder, is_stream
from . import Refusal, channel, plan, programs, secrets, values
from .python_nodes import Imports

PROJECT = os.getcwd()
SHOWN_FRAMES = 8


def _check_file(file: str) -> None:
    if file.endswith(".mcap"):
        raise Refusal(f"{file} is a recording, and no Python file. Run it with `tatolab replay`")
    if not os.path.isfile(file) and not _project.is_module(file):
        folder = os.path.dirname(os.path.abspath(file))
        others = sorted(name for name in os.listdir(folder) if name.endswith(".py")) if os.path.isdir(folder) else []
        advice = f"Its Python files: {', '.join(others)}" if others else "Start a project with `tatolab new DIR`"
        raise Refusal(f"there is no {os.path.basename(file)} in {folder}. {advice}")
    if (name := _project.module_name(file)) in sys.modules:
        raise Refusal(f"{file} would take the place of Python's own module {name}. Rename it")


def _check_module(name: str) -> None:
    try:
        if importlib.util.find_spec(name):
            return
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # a package on the way to it lacks something else
    advice = "Name a file, or write package.module:function"
    raise Refusal(f"there is no file or module named {name} in {PROJECT}. {advice}. {_interpreter.describe()}")


def _find_stream(
    module: ModuleType, file: str, request: dict[str, Any]
) -> tuple[str, Callable[[StreamBuilder], object]]:
    wanted = request.get("function")
    streams = {name: value for name, value in vars(module).items() if is_stream(value)}
    if wanted:
        if wanted in streams:
            return wanted, streams[wanted]
        if isinstance(vars(module).get(wanted), FunctionType):
            raise Refusal(f"{wanted} in {file} is not a stream. Put @stream above it")
        raise Refusal(f"{file} has no @stream named {wanted}. Its streams: {', '.join(streams) or 'none'}")

    # One that is imported, to be called as a part, does not compete with the file's own.
    streams = {name: value for name, value in streams.items() if value.__module__ == module.__name__} or streams
    if not streams:
        raise Refusal(
            f"{file} has no stream. Put @stream, from tatolab.stream, above a function that takes the builder"
        )
    last = request.get("last_function", "")
    # A stream that is loaded again keeps to its function, when the file has gained another.
    for name, function in streams.items():
        if last in (name, _native.cast_name(name)) or _native.name_was(_native.cast_name(name), last):
            return name, function
    if len(set(streams.values())) > 1:
        first = next(iter(streams))
        raise Refusal(f"{file} has several streams: {', '.join(streams)}. Name one, as in {file}:{first}")
    return next(iter(streams.items()))


def _plan_replay(request: dict[str, Any], own_python: str) -> dict[str, Any]:
    from .._recording import replay_stream

    builder = StreamBuilder()
    name = replay_stream.build(builder, request["file"], request["replay"], request.get("name"))
    return plan.make(name, builder, [], Imports("", [], own_python))


def _load(request: dict[str, Any], own_python: str) -> dict[str, Any]:
    if request.get("protocol") != channel.PROTOCOL:
        raise Refusal("the runtime is from another version of Tatolab. Stop it, and run the command again")
    if "replay" in request:
        return _plan_replay(request, own_python)
    file = request["file"]
    _check_file(file)
    _project.enter(file)
    if _project.is_module(file):
        _check_module(file)
    usual_path = list(sys.path)
    name, function = _find_stream(_project.import_stream_file(file), _shown(file), request)
    builder = StreamBuilder()
    function(builder)
    if not builder._nodes:
        raise Refusal(f"the stream {name} has no nodes. Add one with b.add(...)")
    os.chdir(PROJECT)  # where the nodes will run, wherever the user's code went
    imports = Imports(file, [os.fspath(folder) for folder in sys.path if folder not in usual_path], own_python)
    earlier = plan.Earlier(request.get("running", {}), request.get("changes", {}), request.get("tracks_code", False))
    given = request.get("name")
    if given and not name.isascii() and _native.name_was(_native.cast_name(name), given):
        given = None  # it was kept under the function's former spelling
    made = plan.make(given or name, builder, request.get("settings") or [], imports, earlier)
    return made | {"function": name, "python": _interpreter.describe()}


def _shown(path: str) -> str:
    return path.removeprefix(os.path.join(PROJECT, ""))


def _explain(error: BaseException) -> str:
    """Python's message after the innermost place in the user's own code, then a short traceback."""
    summary = _tracebacks.summarize(error)
    places = [f"{_shown(frame.filename)}:{frame.lineno}: " for frame in summary.stack if _is_users(frame.filename)]
    headline = _tracebacks.headline(error)
    del summary.stack[:-SHOWN_FRAMES]
    details = summary.stack.format()
    if isinstance(error, SyntaxError) and error.filename:
        places.append(f"{_shown(error.filename)}:{error.lineno}: ")
        headline = f"{type(error).__name__}: {error.msg}"
        details += list(summary.format_exception_only())[:-1]
    elif cause := error.__cause__:
        details.append(f"  caused by {_tracebacks.headline(cause)}\n")
    if isinstance(error, ImportError):
        details.append(_interpreter.advise())
    return f"{''.join(places[-1:])}{headline}\n{''.join(details)}".rstrip()


def _is_users(filename: str) -> bool:
    return not filename.startswith("<") and not _project.is_library(filename)


def _hidden(text: str) -> str:
    known = {"configs": secrets.configs, "secret": list(secrets.marked)}
    return _native.hide_secrets(values.strict(text), json.dumps(values.strict(known)))


def main(own_python: str, reason: str) -> NoReturn:
    _interpreter.note_reason(reason)
    request = channel.receive()
    reply: dict[str, Any]
    variables = dict(os.environ)
    try:
        reply = {"plan": _load(request, own_python), "variables": _environment.changes_since(variables)}
    except Refusal as refusal:
        reply = {"error": str(refusal)}
    except BaseException as error:
        reply = {"error": _explain(error)}
    if "error" in reply:
        reply["error"] = _hidden(reply["error"].replace("\0", "\\0"))
    channel.answer(reply | {"programs": programs.changed_ns})
    os._exit(0)
