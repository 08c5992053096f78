"""What a project's Python runs: `_boot.py load OWN_PYTHON REASON`, or `_boot.py node FILE TYPE [FOLDER...]`.

For a bundled node Tatolab's own Python runs it, as `_boot.py describe TYPE` and then with an empty FILE.
`_boot.py probe` prints `fit`, or why this Python should be passed over.

Any Python has to be able to parse this file, so that an old one can say that it is too old.
"""
# ruff: noqa: UP031

import os
import sys

if sys.version_info < (3, 11) or sys.implementation.name != "cpython" or "t" in sys.abiflags:
    import json
    import platform
    import struct

    found = "%s %s" % (platform.python_implementation(), platform.python_version())
    if "t" in getattr(sys, "abiflags", ""):
        found += ", free-threaded"
    problem = (
        "%s is %s, and nodes need CPython 3.11 or newer, with the GIL. Make the environment again with such a Python, "
        "as with `uv venv --python 3.12`" % (sys.executable, found)
    )
    if sys.argv[1:2] == ["probe"]:
        print("is %s" % found)
        sys.exit()
    if sys.argv[1:2] != ["load"]:
        sys.exit(problem)
    body = json.dumps({"error": problem}).encode()
    os.write(3, struct.pack("<II", len(body), 0) + body)
    while os.read(3, 65536):
        pass
    sys.exit(1)

# Python put this file's folder first, where our `stream` package would hide the project's stream.py.
if __name__ == "__main__" and not sys.flags.safe_path:
    del sys.path[0]

# The package's parent may be Tatolab's own site-packages, of which a project must see nothing else.
sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
from tatolab import _project

del sys.path[0]

if __name__ != "__main__":
    # A child that `multiprocessing` spawned, which was handed its parent's path.
    _project.compile_from_source(os.getcwd())
elif sys.argv[1] == "load":
    from tatolab._load import loader

    loader.main(*sys.argv[2:])
elif sys.argv[1] == "probe":
    from importlib.util import find_spec

    print("fit" if find_spec("numpy") else "has no numpy")
elif sys.argv[1] == "describe":
    from tatolab._load import bundled_nodes

    bundled_nodes.answer(sys.argv[2])
else:
    from tatolab._host import process

    process.main(*sys.argv[2:])
