"""Runs a hook that defines `ejecutar(context)`, and prints the keys that it changed."""

import sys


def main() -> None:
    # Before any import: the current folder is the project, whose modules must not load here.
    sys.path[:] = [folder for folder in sys.path if folder]
    import contextlib
    import json
    import os
    import runpy

    del sys.argv[0]
    script = sys.argv[0]
    sys.path.insert(0, os.path.dirname(script))
    with open(script, "rb") as source:
        if "ejecutar" not in compile(source.read(), script, "exec").co_names:
            runpy.run_path(script, run_name="__main__")
            return
    event = sys.stdin.buffer.read()
    given, context = json.loads(event), json.loads(event)
    with contextlib.redirect_stdout(sys.stderr):
        returned = runpy.run_path(script)["ejecutar"](context)
    if isinstance(returned, dict):
        context.update(returned)
    changed = {key: value for key, value in context.items() if given.get(key) != value}
    print(json.dumps(changed, default=str))


main()
