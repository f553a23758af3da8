"""Lists marked comments, with the date and author that git blame gives them."""

import json
import re
import subprocess
import sys
import time

MARKS = "TODO|FIXME|HACK|XXX"
MOST_FILES = 200


def git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], capture_output=True, check=False)


def marked_lines(file: str) -> list[str]:
    blame = git("blame", "--line-porcelain", "--", file).stdout.decode(errors="replace")
    found, number, author, date = [], 0, "", ""
    for line in blame.split("\n"):
        key, _, value = line.partition(" ")
        if line.startswith("\t"):
            number += 1
            if re.search(rf"\b({MARKS})\b", line):
                found.append(f"{date} {file}:{number} ({author}) {line.strip()[:160]}")
        elif key == "author":
            author = value
        elif key == "author-time":
            date = time.strftime("%Y-%m-%d", time.gmtime(int(value)))
    return found


def main() -> int:
    arguments = json.load(sys.stdin.buffer)
    search = git("grep", "-lzIwE", MARKS, "--", arguments.get("path") or ".")
    if search.returncode > 1:
        print(search.stderr.decode(errors="replace"))
        return 1
    files = search.stdout.decode(errors="surrogateescape").split("\0")[:-1]
    lines = (line for file in files[:MOST_FILES] for line in marked_lines(file))
    oldest = sorted(lines, key=lambda line: line[:10])
    for line in oldest[: arguments.get("limit", 50)]:
        print(line)
    print(json.dumps({"found": len(oldest), "files_not_read": len(files[MOST_FILES:])}))
    return 0


sys.exit(main())
