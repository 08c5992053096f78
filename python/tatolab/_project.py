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


def is_module(stream_file: str) -> bool:
    """Whether the stream was named as `package.module`, in place of a file."""
    is_dotted = all(step.isidentifier() for step in stream_file.split("."))
    return is_dotted and not stream_file.endswith(".py") and not os.path.isfile(stream_file)


def _import_root(stream_file: str) -> str:
    """The folder above the outermost package that holds the file. Outside a package, the file's own."""
    folder = os.path.dirname(os.path.abspath(stream_file))
    while os.path.basename(folder).isidentifier() and os.path.isfile(os.path.join(folder, "__init__.py")):
        folder = os.path.dirname(folder)
    return folder


def _dotted(stream_file: str, root: str) -> str:
    steps = os.path.splitext(os.path.relpath(stream_file, root))[0].split(os.sep)
    if any("." in step for step in steps):
        return steps[-1].replace(".", "_")
    return ".".join(steps)


def _name_in_package(stream_file: str) -> str | None:
    root = _import_root(stream_file)
    return _dotted(stream_file, root) if root != os.path.dirname(os.path.abspath(stream_file)) else None


def enter(stream_file: str) -> None:
    """Makes the current folder, its src/, and the stream file's own folder and package importable."""
    project = os.getcwd()
    # Those that come last can hide no installed package, and none of Python's.
    first, last = [project], [os.path.join(project, "src")]
    if not is_module(stream_file):
        folder, root = os.path.dirname(os.path.abspath(stream_file)), _import_root(stream_file)
        if root == folder or is_within(root, project):
            first.append(root)
        last += [folder, root]
    first = list(dict.fromkeys(first))
    last = [folder for folder in dict.fromkeys(last) if folder not in first and os.path.isdir(folder)]
    for folder in first + last:
        compile_from_source(folder)
    sys.path[:0] = first
    sys.path += [os.path.join(project, ".streamlib", "sdk"), *last]
    sys.argv[:] = [stream_file]  # for libraries that parse it when they are imported


def module_name(stream_file: str) -> str:
    """`stream` for stream.py, `cameras.porch` for cameras/porch.py, and `app.porch` for src/app/porch.py."""
    if is_module(stream_file):
        return stream_file
    # A project that is itself a package imports its modules by their short names.
    in_package = is_within(_import_root(stream_file), os.getcwd()) and _name_in_package(stream_file)
    return in_package or _dotted(stream_file, os.curdir)


def import_stream_file(stream_file: str) -> ModuleType:
    """By its path, as a folder of the same name would win an ordinary import."""
    name, path = module_name(stream_file), os.path.abspath(stream_file)
    full_name = name if is_module(stream_file) else _name_in_package(stream_file)
    if name == full_name:
        return import_module(name)
    loader = _SourceOnlyLoader(name, path)
    # Relative imports follow the spec's name, as they do under `python -m`.
    spec = machinery.ModuleSpec(full_name or name, loader, origin=path)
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
