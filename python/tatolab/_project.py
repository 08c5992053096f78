"""Importing a project's code, in the same way in the loader and in its nodes."""

from __future__ import annotations

import os
import sys
from importlib import import_module, machinery

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType

PACKAGE = os.path.dirname(__file__)


class _SourceOnlyLoader(machinery.SourceFileLoader):
    """Python trusts a .pyc by the source's size and its time in whole seconds, which two quick saves can share."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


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


def enter(stream_file: str) -> None:
    """Makes the current folder, and the stream file's own, importable."""
    project = os.getcwd()
    folders = list(dict.fromkeys([project, os.path.dirname(os.path.abspath(stream_file))]))
    for folder in folders:
        compile_from_source(folder)
    sys.path[:0] = folders
    sys.path.append(os.path.join(project, ".streamlib", "sdk"))
    sys.argv[:] = [stream_file]  # for libraries that parse it when they are imported


def module_name(stream_file: str) -> str:
    """`stream` for stream.py, and `cameras.porch` for cameras/porch.py."""
    steps = os.path.splitext(os.path.relpath(stream_file))[0].split(os.sep)
    if any("." in step for step in steps):
        return steps[-1].replace(".", "_")
    return ".".join(steps)


def import_stream_file(stream_file: str) -> ModuleType:
    """By its path, as a folder of the same name would win an ordinary import."""
    name, path = module_name(stream_file), os.path.abspath(stream_file)
    loader = _SourceOnlyLoader(name, path)
    spec = machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    module = sys.modules[name] = type(sys)(name)
    vars(module).update(__spec__=spec, __loader__=loader, __file__=path, __package__=spec.parent)
    loader.exec_module(module)
    return module


def import_class(stream_file: str, type_name: str) -> type:
    """The class with a name such as `nodes.meter:Meter`."""
    name, _, qualified_name = type_name.rpartition(":")
    is_stream_file = stream_file and name == module_name(stream_file)
    found: object = import_stream_file(stream_file) if is_stream_file else import_module(name)
    for step in qualified_name.split("."):
        found = getattr(found, step)
    if not isinstance(found, type):
        raise TypeError(f"{type_name} is no longer a class. Load the stream again")
    return found
