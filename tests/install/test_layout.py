"""The check that keeps includes to the architecture's table."""

from tools.layout import faults, read_table

TABLE = """
| `src/base/` | Text | |
| `src/wire/` | Formats, such as `json.h` | `base` |
| `src/cli/` | Commands | `wire/json.h` |
"""


def test_a_forbidden_include_is_named_however_it_is_spelled(tmp_path):
    files = {
        "base/text.h": "struct tl_text {",
        "base/text.c": '#include "text.h"\n#include "../wire/json.h"\n#include <stdio.h>',
        "wire/json.h": '#include "base/text.h"',
        "wire/bag.h": "enum tl_text {",
        "cli/main.c": '#include "wire/json.h"\n#include <wire/bag.h>',
        "unlisted/new.c": '#include "base/text.h"',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(faults(tmp_path.resolve(), read_table(TABLE))) == [
        "src/base/text.c may not include wire/json.h",
        "src/cli/main.c may not include wire/bag.h",
        "src/unlisted/new.c may not include base/text.h",
        "tl_text is defined in base/text.h and wire/bag.h",
    ]
