"""Makes the files of a release: an archive and a wheel for each binary, then what they share."""

import argparse
import base64
import hashlib
import io
import re
import subprocess
import tarfile
import tempfile
import time
import tomllib
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
PACKAGE: dict[str, str] = tomllib.loads((CHECKOUT / "Cargo.toml").read_text("utf-8"))["package"]
LICENCES = ["LICENSE", "LICENSE.MIT"]
OTHER_NAMES = ["snipara", "snipara-mcp"]
COMPLETIONS = {
    "bash": "bash-completion/completions/snapcontext",
    "zsh": "zsh/site-functions/_snapcontext",
    "fish": "fish/vendor_completions.d/snapcontext.fish",
    "powershell": "powershell/snapcontext.ps1",
}
# A static Linux binary runs on either C library.
WHEEL_PLATFORMS = {
    "x86_64-unknown-linux-musl": "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "aarch64-unknown-linux-musl": "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "x86_64-unknown-linux-gnu": "linux_x86_64",
    "aarch64-unknown-linux-gnu": "linux_aarch64",
    "x86_64-apple-darwin": "macosx_10_12_x86_64",
    "aarch64-apple-darwin": "macosx_11_0_arm64",
    "x86_64-pc-windows-msvc": "win_amd64",
}

Files = dict[str, bytes]


def mode_of(name: str) -> int:
    return 0o755 if Path(name).parent.name in ("bin", "scripts") else 0o644


def write_zip(path: Path, files: Files) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, (0o100000 | mode_of(name)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def write_tar(path: Path, files: Files, links: dict[str, str]) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for name in [*files, *links]:
            entry, content = tarfile.TarInfo(name), files.get(name, b"")
            entry.size, entry.mode, entry.mtime = len(content), mode_of(name), int(time.time())
            if name in links:
                entry.type, entry.linkname = tarfile.SYMTYPE, links[name]
            archive.addfile(entry, io.BytesIO(content))


def program_name(target: str) -> str:
    return "snapcontext.exe" if "windows" in target else "snapcontext"


def archive(binary: Path, target: str, out: Path) -> None:
    files = {f"bin/{program_name(target)}": binary.read_bytes()}
    for shell, place in COMPLETIONS.items():
        files[f"share/{place}"] = subprocess.check_output([binary, "completions", shell])
    with tempfile.TemporaryDirectory() as pages:
        subprocess.check_output([binary, "manual", "--out", pages])
        for page in sorted(Path(pages).iterdir()):
            files[f"share/man/man1/{page.name}"] = page.read_bytes()
    for name in ["README.md", "CHANGELOG.md", *LICENCES]:
        files[f"share/doc/snapcontext/{name}"] = (CHECKOUT / name).read_bytes()
    top = f"snapcontext-{target}"
    files = {f"{top}/{name}": content for name, content in files.items()}
    if "windows" in target:
        write_zip(out / f"{top}.zip", files)
    else:
        links = {f"{top}/bin/{name}": "snapcontext" for name in OTHER_NAMES}
        write_tar(out / f"{top}.tar.gz", files, links)


def wheel(binary: Path, target: str, out: Path) -> None:
    name, platforms = f"snapcontext-{PACKAGE['version']}", WHEEL_PLATFORMS[target]
    info = f"{name}.dist-info"
    texts = {
        "METADATA": [
            "Metadata-Version: 2.4",
            "Name: snapcontext",
            f"Version: {PACKAGE['version']}",
            f"Summary: {PACKAGE['description']}",
            f"License-Expression: {PACKAGE['license']}",
            *(f"License-File: {licence}" for licence in LICENCES),
            "Requires-Python: >=3.8",
            "Description-Content-Type: text/markdown",
            "",
            (CHECKOUT / "README.md").read_text("utf-8"),
        ],
        "WHEEL": [
            "Wheel-Version: 1.0",
            "Generator: snapcontext",
            "Root-Is-Purelib: false",
            *(f"Tag: py3-none-{platform}" for platform in platforms.split(".")),
        ],
        "entry_points.txt": [
            "[console_scripts]",
            *(f"{other} = snapcontext:{other.replace('-', '_')}" for other in OTHER_NAMES),
        ],
    }
    files = {
        # Installed as it is, so the main command pays nothing for Python.
        f"{name}.data/scripts/{program_name(target)}": binary.read_bytes(),
        "snapcontext/__init__.py": (HERE / "launcher.py").read_bytes(),
        "snapcontext/__main__.py": b'from snapcontext import run\n\nrun("snapcontext")\n',
        **{f"{info}/licenses/{it}": (CHECKOUT / it).read_bytes() for it in LICENCES},
        **{f"{info}/{it}": "\n".join([*lines, ""]).encode() for it, lines in texts.items()},
    }
    record = ""
    for path, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(content)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    write_zip(out / f"{name}-py3-none-{platforms}.whl", files)


def finish(address: str, source: str, out: Path) -> None:
    """Adds installers that know where the release is, and the checksums of everything."""
    blanks = {
        "install.sh": {"default_release=": address, "default_source=": source},
        "install.ps1": {"$DefaultRelease = ": address, "$DefaultSource = ": source},
    }
    for name, values in blanks.items():
        script = (CHECKOUT / name).read_text("utf-8")
        for start, value in values.items():
            script = script.replace(f"{start}''", f"{start}'{value}'", 1)
        (out / name).write_bytes(script.encode())
    files = sorted(path for path in out.iterdir() if path.name != "SHA256SUMS")
    sums = (f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in files)
    (out / "SHA256SUMS").write_bytes("".join(sums).encode())


def url(text: str) -> str:
    """It ends up between single quotes, in two languages."""
    if not re.fullmatch(r"[\w:/.@%+~=-]*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text} has a character that needs percent-encoding")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("target/dist"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name in ("archive", "wheel"):
        command = commands.add_parser(name)
        command.add_argument("binary", type=Path)
        command.add_argument("target", choices=WHEEL_PLATFORMS)
    command = commands.add_parser("finish", help=finish.__doc__)
    command.add_argument("--address", type=url, default="", help="where the files will be served")
    command.add_argument("--source", type=url, default="", help="the repository's git URL")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    if given.command == "finish":
        finish(given.address, given.source, given.out)
    elif not given.binary.is_file():
        parser.error(f"{given.binary} is not a file; build it first")
    else:
        pack = archive if given.command == "archive" else wheel
        pack(given.binary.resolve(), given.target, given.out)


if __name__ == "__main__":
    main()
