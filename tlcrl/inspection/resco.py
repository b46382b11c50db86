"""Downloads the maps of the RESCO benchmark, which are not ours to distribute."""

import hashlib
import http.client
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from tlcrl.atomic import replacing
from tlcrl.errors import UserError

COMMIT = "fc65e91f6711d53296dee824e684b201a3e6808d"
ORIGIN = f"https://raw.githubusercontent.com/Pi-Star-Lab/RESCO/{COMMIT}/resco_benchmark/environments"
NOTICE = f"""\
These maps come from the RESCO benchmark (Ault and Sharon, 2021), github.com/Pi-Star-Lab/RESCO, commit {COMMIT[:7]}.
tlcrl's licence does not cover them.
  cologne*     TAPAS Cologne (DLR): CC BY-NC-SA 3.0, so not for commercial use
  ingolstadt*  InTAS (Lobo et al.): GPL-3.0
"""
_SHA256 = {
    "cologne1.net.xml": "25b44c0450c8d8e1d13ae5c11e38ef8e55719c98eb76f861ca26f82e044524b5",
    "cologne1.rou.xml": "7a3be6818a25b8c2bf48340eeead3e3dd26ed58683cdecd2b42ad3296a9d5eb7",
    "cologne1.sumocfg": "5045e1ec607a44d9468b422d248714f6a1388daa6c0c0baa84cc21dd6e785399",
    "cologne8.net.xml": "51194519fd4d69726612d38b44606637c31389b86079f909139ba8f1aaffd2a8",
    "cologne8.rou.xml": "25cab1cc0d98d91bc12176743b57bc9710cd18d712f46c221b54131ee35ca646",
    "cologne8.sumocfg": "cb042af478605473ad3fb063b619a6f8825ff84846c145b06bdd22eb9430a8f3",
    "ingolstadt1.net.xml": "b34c625361d076efe612ba325e3ebdbdedde65a9a0101513672a5b03a3999a66",
    "ingolstadt1.rou.xml": "28a8ae78faf77e29fa175551c070e65b8d264734937e8266b823e9dacf73e573",
    "ingolstadt1.sumocfg": "c1a3a8e41fd29db58f6036b8e84fc22a27ca58ec237692c3e3300efe3ce0437b",
    "ingolstadt7.net.xml": "c303455a52a4405624907421892331ccffe119bfa36511ec530226e0447bae47",
    "ingolstadt7.rou.xml": "34f24b5943e1cedabde27f854ba4f1946d0ea26f13f056fb37400df7c3399aac",
    "ingolstadt7.sumocfg": "95755831beb4d46fcabeb8f85a2c95eeb51f2ca2d0ef92f95858366729e9178f",
    "ingolstadt21.net.xml": "67b4cb8a6a346ef26b9db92253d913c6846fed4b15785694677c54b1b9b00284",
    "ingolstadt21.rou.xml": "3123d5dd37b9ac5cd0ef660b65aec394e6b0c73e65f67117e0895d3b2464b812",
    "ingolstadt21.sumocfg": "855f05748a682291cfba8159d7da1adb4f8445b2b0e595d5c318c6ef8f62dc8c",
}
MAPS = tuple(dict.fromkeys(name.partition(".")[0] for name in _SHA256))
_LARGEST_FILE = 4_000_000  # bytes


def download(into: Path, maps: Sequence[str], origin: str) -> list[Path]:
    """Fetch what is missing, and give each map's sumocfg. Only files with the right checksum are ever written."""
    if unknown := [name for name in maps if name not in MAPS]:
        raise UserError(f"maps={','.join(unknown)}: the maps are {', '.join(MAPS)}")
    files = {
        into / name / file: digest for name in maps for file, digest in _SHA256.items() if file.startswith(f"{name}.")
    }
    for path, digest in files.items():
        if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() != digest:
            raise UserError(f"{path} differs from RESCO's file. Move it away, or download into another folder.")

    into.mkdir(parents=True, exist_ok=True)
    (into / "RESCO-NOTICE.txt").write_text(NOTICE)
    for path, digest in files.items():
        if not path.exists():
            content = _fetch(f"{origin.rstrip('/')}/{path.parent.name}/{path.name}", digest)
            path.parent.mkdir(exist_ok=True)
            with replacing(path) as file:
                file.write(content)
    return [path for path in files if path.suffix == ".sumocfg"]


def _fetch(url: str, digest: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content: bytes = response.read(_LARGEST_FILE)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(f"Could not download {url}: {error}. Running the command again continues from here.") from None
    if hashlib.sha256(content).hexdigest() != digest:
        raise UserError(f"{url} has the wrong checksum, and was not saved")
    return content
