"""Writes the built-ins' Python classes, and their tables in the manual, from what the programs say of themselves."""

import argparse
import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[1]
MODULE = Path("python/tatolab/stream/_builtins.py")
CONFIGS = Path("python/tatolab/stream/_builtin_configs.py")
MANUAL = Path("docs/reference/builtins.md")
WIDTH = 120

Entry = dict[str, Any]

HEADER = '''"""The built-in nodes. Written by tools/generate_builtins.py: change their C declarations instead."""

from typing import Any, ClassVar

from ._native_node import NativeNode
'''
CONFIGS_HEADER = '''"""The built-ins' configs. Written by tools/generate_builtins.py: change their C declarations."""

from typing import Literal, Required, TypedDict
'''


def describe(build: Path) -> list[tuple[str, Entry]]:
    """Every built-in with its program's name, by class name."""
    found: list[tuple[str, Entry]] = []
    for name in re.findall(r"^tl_builtins\((\w+)", (REPOSITORY / "src/builtins/CMakeLists.txt").read_text(), re.M):
        program = build / f"python/tatolab/libexec/tatolab-{name}"
        if not program.exists():
            sys.exit(f"error: {program} is missing; build first")
        answer = subprocess.run([program, "--describe"], stdout=subprocess.PIPE, check=True).stdout
        found += [(program.name, entry) for entry in json.loads(answer)["classes"]]
    return sorted(found, key=lambda pair: pair[1]["name"])


def literal(value: object, indent: str = "") -> str:
    """Python source for a JSON value, laid out as ruff would leave it."""
    inner = indent + "    "
    if isinstance(value, dict) and value:
        pairs = "".join(f"{inner}{literal(key)}: {literal(item, inner)},\n" for key, item in value.items())
        return f"{{\n{pairs}{indent}}}"
    if isinstance(value, list) and value:
        items = "".join(f"{inner}{literal(item, inner)},\n" for item in value)
        return f"[\n{items}{indent}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value).replace("e+", "e")


def accepted_values(field: Entry, quote: str) -> str:
    if field.get("choices"):
        *others, last = (f"{quote}{literal(choice)}{quote}" for choice in field["choices"])
        return f"{', '.join(others)} or {last}" if others else last
    if "min" in field:
        return f"{field['type']}, {field['min']:.15g} to {field['max']:.15g}"
    return str(field["type"])


def default_value(field: Entry, quote: str) -> str:
    if "default" in field:
        return f"{quote}{literal(field['default'])}{quote}"
    return "required" if field["required"] else "optional"


def port_rows(entry: Entry) -> list[tuple[str, str, str]]:
    inputs = [(port["name"], f"input, {port['delivery_profile']}", port["description"]) for port in entry["inputs"]]
    return inputs + [(port["name"], "output", port["description"]) for port in entry["outputs"]]


def docstring(entry: Entry) -> str:
    ports = [f"{name} ({kind}): {words}." for name, kind, words in port_rows(entry)]
    fields = []
    for field in entry["config"]:
        default = ("default " if "default" in field else "") + default_value(field, "")
        fields.append(f"{field['name']} ({accepted_values(field, '')}; {default}): {field['help']}.")

    parts = [textwrap.fill(f'"""{entry["help"]}', WIDTH, initial_indent="    ", subsequent_indent="    ")]
    for title, rows in (("Ports", ports), ("Config", fields)):
        lines = [textwrap.fill(row, WIDTH, initial_indent=" " * 8, subsequent_indent=" " * 12) for row in rows]
        if lines:
            parts.append("\n".join([f"    {title}:", *lines]))
    return "\n\n".join(parts) + '\n    """'


def config_class(entry: Entry) -> str:
    text = f'class {entry["name"]}Config(TypedDict, total=False):\n    """The config of `{entry["name"]}`."""\n'
    text += "\n" if entry["config"] else ""
    for field in entry["config"]:
        kind = f"Literal[{', '.join(map(literal, field['choices']))}]" if field.get("choices") else field["type"]
        text += f"    {field['name']}: {f'Required[{kind}]' if field['required'] else kind}\n"
    return text


def module_text(builtins: list[tuple[str, Entry]]) -> str:
    text = f"{HEADER}\n__all__ = {literal([entry['name'] for _, entry in builtins])}\n"
    for program, entry in builtins:
        text += f"\n\nclass {entry['name']}(NativeNode):\n{docstring(entry)}\n\n"
        text += f"    _program: ClassVar[str] = {literal(program)}\n"
        text += f"    _description: ClassVar[dict[str, Any]] = {literal(entry, '    ')}\n"
    return text


def table(heads: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [heads, ("---",) * len(heads), *rows] if rows else []
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def reference(entry: Entry) -> str:
    ports = table(("Port", "Kind", "Carries"), [(f"`{name}`", kind, words) for name, kind, words in port_rows(entry)])
    fields = table(
        ("Config", "Takes", "Default", "Meaning"),
        [(f"`{f['name']}`", accepted_values(f, "`"), default_value(f, "`"), f["help"]) for f in entry["config"]],
    )
    return "\n".join(part for part in (entry["help"] + "\n", ports, fields) if part)


def manual_text(builtins: list[tuple[str, Entry]], text: str) -> str:
    for _, entry in builtins:
        opening, closing = f"<!-- generated: {entry['name']} -->\n", "<!-- end -->\n"
        found = re.search(f"{re.escape(opening)}(.*?){re.escape(closing)}", text, re.DOTALL)
        if not found:
            sys.exit(
                f"error: {MANUAL} has no section for {entry['name']}; add one with these lines:\n{opening}{closing}"
            )
        text = text[: found.start(1)] + reference(entry) + "\n" + text[found.end(1) :]
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=REPOSITORY / "build/dev", help="the build folder")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is stale")
    options = parser.parse_args()

    builtins = describe(options.build)
    wanted = {
        MODULE: module_text(builtins),
        CONFIGS: "\n\n".join([CONFIGS_HEADER, *(config_class(entry) for _, entry in builtins)]),
        MANUAL: manual_text(builtins, (REPOSITORY / MANUAL).read_text("utf-8")),
    }
    for name, text in wanted.items():
        path = REPOSITORY / name
        if path.exists() and path.read_text("utf-8") == text:
            continue
        if options.check:
            sys.exit(f"error: {name} is stale; run tools/generate_builtins.py")
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
