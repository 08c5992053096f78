"""Importing a project's code, in the same way in the loader and in its nodes."""

from __future__ import annotations

import _imp
import os
import sys
from importlib import import_module, machinery

from . import _environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, ModuleType

PACKAGE = os.path.dirname(__file__)

# Each gets the path and the source of every module of the project that is imported.
on_compile: list[Callable[[str, bytes], None]] = []


class _SourceOnlyLoader(machinery.SourceFileLoader):
    """Python trusts a .pyc by the source's size and its time in whole seconds, which two quick saves can share."""

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        for listener in on_compile:
            listener(self.path, source)
        return self.source_to_code(source, self.path)


def is_from_source(spec: machinery.ModuleSpec | None) -> bool:
    """Whether it is one of the project's modules."""
    return spec is not None and isinstance(spec.loader, _SourceOnlyLoader)


def digest(source: bytes) -> str:
    return _imp.source_hash(0, source).hex()  # hashlib would add OpenSSL to every node


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def is_library(path: str) -> bool:
    installed = "/site-packages" in path or "/dist-packages" in path
    return installed or is_within(path, PACKAGE) or is_within(path, os.path.dirname(os.__file__))


def compile_from_source(root: str) -> None:
    """Makes the modules under `root` neither read nor write bytecode. Installed packages keep theirs."""

    def find_in(folder: str) -> machinery.FileFinder:
        path = os.path.abspath(folder)
        if not is_within(path, root) or is_library(path) or not os.path.isdir(path):
            raise ImportError("not a folder of the project")
        return machinery.FileFinder(
            path,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (_SourceOnlyLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    sys.path_hooks.insert(0, find_in)
    for folder in list(sys.path_importer_cache):
        if is_within(folder, root) and not is_library(folder):
            del sys.path_importer_cache[folder]


def is_module(stream_file: str) -> bool:
    """Whether the stream was named as `package.module`, in place of a file."""
    is_dotted = all(step.isidentifier() for step in stream_file.split("."))
    return is_dotted and not stream_file.endswith(".py") and not os.path.isfile(stream_file)


def _import_root(stream_file: str) -> str | None:
    """The folder above the outermost package that holds the file, if one does."""
    folder, root = os.path.dirname(os.path.abspath(stream_file)), None
    while os.path.basename(folder).isidentifier() and os.path.isfile(os.path.join(folder, "__init__.py")):
        root = folder = os.path.dirname(folder)
    return root


def _dotted(stream_file: str, root: str) -> str:
    steps = os.path.splitext(os.path.relpath(stream_file, root))[0].split(os.sep)
    if any("." in step for step in steps):
        return steps[-1].replace(".", "_")
    return ".".join(steps)


def _as_module(stream_file: str) -> str | None:
    """The name under which an ordinary import finds it: as it was typed, or in a package of the project's src/."""
    if is_module(stream_file):
        return stream_file
    source = os.path.abspath("src")
    is_plain = stream_file.endswith(".py") and os.path.basename(stream_file)[:-3].isidentifier()
    return _dotted(stream_file, source) if is_plain and _import_root(stream_file) == source else None


def _package_around_project(stream_file: str) -> str | None:
    """For a project that is itself a package, or a part of one: the folder above that."""
    root = _import_root(stream_file)
    return root if root and not is_within(root, os.getcwd()) else None


class _OnePackage:
    """Finds one package in a folder. On `sys.path`, that folder would bring all else that it holds."""

    def __init__(self, folder: str, name: str) -> None:
        self.folder, self.name = folder, name

    def find_spec(self, name: str, path: object, target: object = None) -> machinery.ModuleSpec | None:
        return machinery.PathFinder.find_spec(name, [self.folder]) if name == self.name else None


def enter(stream_file: str) -> None:
    """Makes the current folder, its src/, and the stream file's own folder and package importable."""
    project, source = os.getcwd(), os.path.abspath("src")
    folder = project if is_module(stream_file) else os.path.dirname(os.path.abspath(stream_file))
    # Those that come last can hide no installed package, and none of Python's.
    first, last = [project, folder], [source]
    if (name := _as_module(stream_file)) and os.path.isdir(os.path.join(source, name.partition(".")[0])):
        first, last = [project, source], [folder]
    elif not name and (root := _package_around_project(stream_file)):
        package = _dotted(stream_file, root).partition(".")[0]
        compile_from_source(os.path.join(root, package))
        sys.meta_path.append(_OnePackage(root, package))
    first = list(dict.fromkeys(first))
    for each in first:
        compile_from_source(each)
    sys.path[:0] = first
    sys.path.append(os.path.join(project, ".streamlib", "sdk"))
    sys.path += [each for each in last if each not in first and os.path.isdir(each)]
    sys.argv[:] = [stream_file]  # for libraries that parse it when they are imported


def module_name(stream_file: str) -> str:
    """`stream` for stream.py, `cameras.porch` for cameras/porch.py, and `app.porch` for src/app/porch.py."""
    return _as_module(stream_file) or _dotted(stream_file, os.curdir)


def import_stream_file(stream_file: str) -> ModuleType:
    """By its path, as a folder of the same name would win an ordinary import."""
    name, path = module_name(stream_file), os.path.abspath(stream_file)
    if _as_module(stream_file):
        return import_module(name)
    loader, root = _SourceOnlyLoader(name, path), _package_around_project(stream_file)
    # Relative imports follow the spec's name, as they do under `python -m`.
    spec = machinery.ModuleSpec(_dotted(stream_file, root) if root and "." not in name else name, loader, origin=path)
    spec.has_location = True
    module = sys.modules[name] = type(sys)(name)
    vars(module).update(__spec__=spec, __loader__=loader, __file__=path, __package__=spec.parent)
    loader.exec_module(module)
    return module


def import_class(stream_file: str, type_name: str) -> type:
    """The class with a name such as `nodes.meter:Meter`."""
    name, _, qualified_name = type_name.rpartition(":")
    is_stream_file = stream_file and name == module_name(stream_file)
    changed = _environment.undo() if is_stream_file else {}
    found: object = import_stream_file(stream_file) if is_stream_file else import_module(name)
    os.environ.update(changed)
    for step in qualified_name.split("."):
        found = getattr(found, step)
    if not isinstance(found, type):
        raise TypeError(f"{type_name} is no longer a class. Load the stream again")
    return found
