"""Which nodes a save has touched, so that `dev` restarts only those.

A running node says which of the project's files it has imported. A change to any of them touches it, with one
exception. The module that defines it may also define streams and other nodes, and what only those use is not its code.
"""

import ast
import functools
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from typing import NamedTuple

from .. import _project
from ..stream._builder import is_stream
from ..stream._node import options_of


class _Part(NamedTuple):
    """A statement at the top of a module, or one name of an import there."""

    tree: ast.AST
    text: str
    defines: set[str]  # empty if it may do more than that
    uses: set[str]


def _names_in(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.arg | ast.AnnAssign) and node.annotation:  # which may be quoted
            names.update("".join(c if c.isalnum() or c == "_" else " " for c in ast.unparse(node.annotation)).split())
    return names


def _defines(statement: ast.stmt, marked: set[str]) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        # Any other decorator may register it where a node finds it without naming it.
        is_plain = all("dataclass" in ast.unparse(decorator) for decorator in statement.decorator_list)
        return {statement.name} if is_plain or statement.name in marked else set()
    if not isinstance(statement, ast.Assign | ast.AnnAssign) or any(type(n) is ast.Call for n in ast.walk(statement)):
        return set()
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    names = {target.id for target in targets if isinstance(target, ast.Name)}
    return names if len(names) == len(targets) else set()


def _parts(source: str, marked: set[str]) -> Iterator[_Part]:
    """`marked` has the names of its streams and nodes."""
    lines = source.split("\n")
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                single = type(statement)(**{**dict(ast.iter_fields(statement)), "names": [alias]})
                yield _Part(single, ast.unparse(single), {(alias.asname or alias.name).partition(".")[0]}, set())
        else:
            first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
            text = "\n".join(lines[first - 1 : statement.end_lineno])
            yield _Part(statement, text, _defines(statement, marked), _names_in(statement))


def _reached(parts: list[_Part], roots: Iterable[_Part]) -> list[_Part]:
    found, names = [*roots], set[str]()
    for part in found:
        new = part.uses - names
        names |= new
        found += [other for other in parts if other.defines & new and other not in found]
    return found


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


@functools.cache
def _split(cls: type) -> tuple[list[_Part], list[_Part]]:
    """The parts of its module that are its code, and those that are not."""
    module = sys.modules[cls.__module__]
    source = _read(module.__file__ or "") if _project.is_from_source(module.__spec__) else None
    own = cls.__qualname__.partition(".")[0]
    others = {
        name
        for name, value in vars(module).items()
        if name != own and (is_stream(value) or (isinstance(value, type) and options_of(value)))
    }
    parts = list(_parts(importlib.util.decode_source(source or b""), others | {own}))
    theirs = _reached(parts, (part for part in parts if part.defines & others))
    ours = _reached(parts, (part for part in parts if part not in theirs or own in part.defines))
    return [part for part in parts if part in ours], [part for part in parts if part not in ours]


def digest_of(cls: type) -> str:
    return _project.digest("\n".join(part.text for part in _split(cls)[0]).encode())


def _imported_names(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.split(".")[: max(package.count(".") + 2 - node.level, 0)] if node.level else []
            base = ".".join(filter(None, [*above, node.module]))
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _specs_on_the_way(name: str) -> Iterator[ModuleSpec]:
    """The project's modules that importing `name` runs. Finding them runs nothing."""
    steps, folders = name.split("."), None
    for length in range(1, len(steps) + 1):
        loaded = getattr(sys.modules.get(".".join(steps[:length])), "__spec__", None)
        # By its last step alone, as a folder with no __init__.py would have its parent looked up among the loaded.
        if not (spec := loaded or PathFinder.find_spec(steps[length - 1], folders)):
            return
        if _project.is_from_source(spec):
            is_package = spec.submodule_search_locations is not None
            yield ModuleSpec(".".join(steps[:length]), None, origin=spec.origin, is_package=is_package)
        folders = list(spec.submodule_search_locations or [])


def _files_imported_by(parts: list[_Part], module: ModuleSpec) -> set[str | None]:
    files = {module.origin}
    pending = [(part.tree, module.parent or "") for part in parts]
    for tree, package in pending:
        for spec in (spec for name in _imported_names(tree, package) for spec in _specs_on_the_way(name)):
            if spec.origin not in files:
                files.add(spec.origin)
                try:
                    pending.append((ast.parse(_read(spec.origin or "") or b""), spec.parent or ""))
                except (SyntaxError, ValueError):
                    continue  # whoever imports it will say
    return files


def _digest_now(path: str) -> str | None:
    return None if (source := _read(path)) is None else _project.digest(source)


def equivalent_sources(cls: type, imported: dict[str, str], earlier: list[str]) -> list[str | None]:
    """The digests of its module's file now, and as the node imported it if that gave it the same code."""
    path = sys.modules[cls.__module__].__file__ or ""
    return [_digest_now(path), *(digest for digest in earlier if digest == imported.get(path))][:2]


def first_changed(cls: type, imported: dict[str, str], sources: list[str | None]) -> str | None:
    """A file of its code that has changed. `imported` has the digest of each file as the running node read it."""
    module = sys.modules[cls.__module__].__spec__
    changed = [path for path, then in imported.items() if _digest_now(path) != then]
    # A node that was started again between two loads may have imported a version that no load has seen.
    changed = [path for path in changed if not module or path != module.origin or imported[path] not in sources]
    if not module or not changed or module.origin in changed:
        return changed[0] if changed else None
    ours, theirs = _split(cls)
    if only_theirs := _files_imported_by(theirs, module) & set(changed):
        packages = {spec.origin for spec in _specs_on_the_way(module.name)}
        only_theirs -= _files_imported_by(ours, module) | packages
    return next((path for path in changed if path not in only_theirs), None)
