"""A tool reads its arguments as JSON on stdin, and prints JSON as its last line.

It runs in the sandbox, in the project's root.
"""

import json
import sys
from pathlib import Path

arguments = json.load(sys.stdin)
try:
    lines = Path(arguments.get("path", "")).read_bytes().splitlines()
    print(json.dumps({"ok": True, "lines": len(lines)}))
except OSError as error:
    print(json.dumps({"ok": False, "error": str(error)}))
