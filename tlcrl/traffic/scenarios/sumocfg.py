"""Reads a .sumocfg, and keeps the options that shape the traffic."""

import functools
import os
import xml.etree.ElementTree as ET
import xml.sax
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tlcrl.errors import UserError
from tlcrl.traffic.cache import cached
from tlcrl.traffic.scenarios.files import read_xml
from tlcrl.traffic.tools import run_tool

_INPUTS = ("net-file", "route-files", "additional-files", "weight-files", "load-state", "device.fcd-replay.files")
_DROPPED_SECTIONS = ("configuration", "output", "report", "traci_server", "gui_only", "tripinfo_device")
_DROPPED = (
    *("seed", "random", "threads", "device.rerouting.threads"),  # episodes are repeatable, on one core
    *("time-to-teleport*", "max-num-teleports", "tls.all-off", "ignore-junction-blocker"),  # a jam must show
    *("*collision*", "ignore-accidents"),  # every collision is counted, and none removes a vehicle
    *("max-depart-delay", "keep-after-arrival"),  # every vehicle that is due counts, and counts once
    *("device.ssm.file", "device.toc.file"),
)
_KEPT = ("xml-validation*",)


@dataclass(frozen=True)
class Sumocfg:
    """Both mappings go by the options' full names."""

    values: dict[str, str] = field(default_factory=dict)
    files: dict[str, tuple[Path, ...]] = field(default_factory=dict)


def read_sumocfg(path: Path, source: Path) -> Sumocfg:
    """`source` is where the file that `path` names is read."""
    reader = _Reader(path)
    read_xml(source, reader)
    config = Sumocfg()
    for name, value in reader.values.items():
        option = _known_options()[name]
        if option.name in _INPUTS:
            names = filter(None, map(str.strip, value.split(",")))
            config.files[option.name] = tuple(path.parent / Path(unquote(file)).expanduser() for file in names)
        elif option.name == "phemlight-path":
            config.values[option.name] = f"{path.parent / value}/"
        elif option.shapes_traffic:
            config.values[option.name] = value
    if config.values.get("mesosim", "").lower() in ("1", "yes", "true", "on", "x", "t"):
        raise UserError(f"{path} asks for a mesoscopic simulation, which has no lanes to observe. Remove mesosim.")
    return config


@dataclass(frozen=True)
class _Option:
    name: str
    section: str
    type: str

    @property
    def shapes_traffic(self) -> bool:
        if any(fnmatchcase(self.name, pattern) for pattern in _KEPT):
            return True
        dropped = self.section in _DROPPED_SECTIONS or any(fnmatchcase(self.name, pattern) for pattern in _DROPPED)
        return not dropped and self.type != "FILE"


@functools.cache
def _known_options() -> dict[str, _Option]:
    """SUMO's own list, by every name that each option answers to."""
    folder = cached("options", "sumo", lambda draft: run_tool("sumo", "--save-template", "options.xml", cwd=draft))
    return {
        name: _Option(option.tag, section.tag, option.attrib["type"])
        for section in ET.parse(folder / "options.xml").getroot()
        for option in section
        for name in (option.tag, *option.get("synonymes", "").split())
    }


class _Reader(xml.sax.ContentHandler):
    """SUMO takes an option's value from `value`, from `v` or from the element's text."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.values: dict[str, str] = {}
        self._path, self._text = path, ""

    def startElement(self, name: str, attrs: Any) -> None:
        self._text = ""
        self._set(name, attrs.get("value", attrs.get("v", "")))

    def characters(self, content: str) -> None:
        self._text += content

    def endElement(self, name: str) -> None:
        self._set(name, self._text.strip())
        self._text = ""

    def _set(self, name: str, value: str) -> None:
        if value and name != "osg-view":  # only builds of sumo-gui with 3D know this one
            if name not in _known_options():
                raise UserError(f"{self._path} is not a usable SUMO configuration: SUMO has no option '{name}'")
            self.values[name] = os.path.expandvars(value)
