"""Checks the sources against the table of folders in docs/architecture.md, so that the two cannot drift apart."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
MOST_FILES = 36


def read_table(page: str) -> dict[str, list[str]]:
    """For each folder of src/, the folders and single headers that it may include."""
    rows = re.findall(r"^\| `src/(\w+)/` \|.*\|(.*)\|$", page, re.M)
    return {folder: [folder, *re.findall(r"`([\w/.]+)`", allowed)] for folder, allowed in rows}


def includes_of(file: Path, sources: Path) -> Iterator[Path]:
    """The project's own private headers, relative to `sources`."""
    for name in re.findall(r'^\s*#\s*include ["<](.+)[">]', file.read_text(), re.M):
        for folder in (file.parent, sources, sources / "builtins"):
            if (header := (folder / name).resolve()).is_file() and header.is_relative_to(sources):
                yield header.relative_to(sources)
                break


def faults(sources: Path, table: dict[str, list[str]]) -> Iterator[str]:
    tags, rooms = defaultdict(list), defaultdict(list)
    for file in sorted(sources.rglob("*.[ch]")):
        name = file.relative_to(sources)
        rooms[name.parent].append(file)
        for header in includes_of(file, sources):
            if not any(header.is_relative_to(allowed) for allowed in table.get(name.parts[0], [])):
                yield f"src/{name} may not include {header}"
        for tag in re.findall(r"\b(?:struct|enum|union) (tl_\w+) \{", file.read_text()):
            tags[tag].append(str(name))
    yield from (f"{tag} is defined in {' and '.join(files)}" for tag, files in tags.items() if len(files) > 1)
    yield from (
        f"src/{room} has {len(files)} files: split it" for room, files in rooms.items() if len(files) > MOST_FILES
    )


if __name__ == "__main__":
    found = list(faults(REPOSITORY / "src", read_table((REPOSITORY / "docs/architecture.md").read_text())))
    sys.exit("\n".join(found) or 0)
