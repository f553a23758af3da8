"""Packs the extension as a .vsix, and prints where that is."""

import argparse
import json
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

HERE = Path(__file__).resolve().parent
LICENCES = [HERE.parent.parent / name for name in ("LICENSE", "LICENSE.MIT")]

CONTENT_TYPES = """<?xml version="1.0" encoding="utf-8"?>
<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">
  <Default Extension=".js" ContentType="application/javascript"/>
  <Default Extension=".json" ContentType="application/json"/>
  <Default Extension=".md" ContentType="text/markdown"/>
  <Default Extension=".txt" ContentType="text/plain"/>
  <Default Extension=".vsixmanifest" ContentType="text/xml"/>
</Types>
"""

MANIFEST = """<?xml version="1.0" encoding="utf-8"?>
<PackageManifest Version="2.0.0" xmlns="http://schemas.microsoft.com/developer/vsx-schema/2011">
  <Metadata>
    <Identity Language="en-US" Id="{name}" Version="{version}" Publisher="{publisher}"/>
    <DisplayName>{displayName}</DisplayName>
    <Description xml:space="preserve">{description}</Description>
    <Properties><Property Id="Microsoft.VisualStudio.Code.Engine" Value="{engine}"/></Properties>
  </Metadata>
  <Installation><InstallationTarget Id="Microsoft.VisualStudio.Code"/></Installation>
  <Dependencies/>
  <Assets>
    <Asset Type="Microsoft.VisualStudio.Code.Manifest" Path="extension/package.json" Addressable="true"/>
    <Asset Type="Microsoft.VisualStudio.Services.Content.Details" Path="extension/README.md" Addressable="true"/>
  </Assets>
</PackageManifest>
"""


def pack(out: Path) -> Path:
    package = json.loads((HERE / "package.json").read_text("utf-8"))
    fields = {key: escape(value) for key, value in package.items() if isinstance(value, str)}
    out.mkdir(parents=True, exist_ok=True)
    packed = out / f"{package['name']}-{package['version']}.vsix"
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("[Content_Types].xml", CONTENT_TYPES)
        manifest = MANIFEST.format(engine=package["engines"]["vscode"], **fields)
        archive.writestr("extension.vsixmanifest", manifest)
        for file in [HERE / "package.json", HERE / "README.md", *sorted(HERE.glob("*.js"))]:
            archive.write(file, f"extension/{file.name}")
        for file in LICENCES:
            archive.write(file, f"extension/{file.name}.txt")
    return packed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("target/dist"))
    print(pack(parser.parse_args().folder))
