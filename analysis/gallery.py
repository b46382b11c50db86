"""The folder of figures: what each is called, what is already drawn, and the page that shows them all."""

import importlib
import json
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import jinja2

from tlcrl.analysis.chart import Chart
from tlcrl.analysis.grouping import Scene
from tlcrl.analysis.palette import Palette
from tlcrl.analysis.tables import Table
from tlcrl.atomic import write_bytes, write_json, writing
from tlcrl.errors import UserError
from tlcrl.machine import usable_cores


class Gallery:
    """Pictures are drawn by other processes while the next numbers are worked out, and are all there on leaving."""

    def __init__(self, folder: Path) -> None:
        self.folder = made(folder)
        self.palette = Palette(self.folder)
        self._file = self.folder / "index.json"
        memory: dict[str, Any] = {"names": {}, "entries": {}, "editions": {}}
        with suppress(OSError, ValueError):  # without it, everything is drawn anew
            memory |= json.loads(self._file.read_bytes())
        self._memory, self._entries = memory, memory["entries"]
        self._painters = ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("fork"))
        self._drawings = [self._painters.submit(_get_ready)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_details: object) -> None:
        self._painters.shutdown(cancel_futures=bool(failure))
        if not failure:
            with writing(self.folder):
                for drawing in self._drawings:
                    drawing.result()
            self.palette.save()
            write_json(self._file, self._memory)
            self._write_page()

    @property
    def page(self) -> Path:
        return self.folder / "index.html"

    def add(self, name: str, scene: Scene, result: Chart | Table) -> str:
        """Write a figure or a table in all its formats. Gives the stem of their names."""
        stem, is_table = self._stem(name, scene), isinstance(result, Table)
        entry = {"name": name, "scene": scene.title, "notes": result.notes}
        self._entries[stem] = entry | {"suffixes": ["csv", "tex", "md"] if is_table else ["png", "pdf", "csv"]}
        self._memory["editions"] = {
            key: old for key, old in self._memory["editions"].items() if stem not in old["stems"]
        }
        with writing(self.folder / stem):
            if isinstance(result, Table):
                result.write(self.folder / stem)
                self._entries[stem]["cells"] = [list(result.text.columns), *result.text.astype(str).to_numpy().tolist()]
            else:
                result.write(self.folder / f"{stem}.csv")
                self._drawings.append(self._painters.submit(draw, result, self.folder / stem))
        return stem

    def files_of(self, stem: str) -> str:
        first, *others = self._entries[stem]["suffixes"]
        return f"{self.folder / stem}.{first} (and .{', .'.join(others)})"

    def notes_of(self, stems: Sequence[str]) -> list[str]:
        entries = [self._entries[stem] for stem in stems]
        return list(dict.fromkeys(f"{entry['scene']}: {note}" for entry in entries for note in entry["notes"]))

    def up_to_date(self, scenario: str, edition: str) -> list[str] | None:
        """The scenario's usual figures, if they show this edition of its runs. If not, they leave the page."""
        known = self._memory["editions"].pop(scenario, {"edition": None, "stems": []})
        if known["edition"] == edition and all(map(self._is_there, known["stems"])):
            self._memory["editions"][scenario] = known
            return known["stems"]
        for stem in known["stems"]:
            self._entries.pop(stem, None)
        return None

    def remember(self, scenario: str, edition: str | None, stems: list[str]) -> None:
        self._memory["editions"][scenario] = {"edition": edition, "stems": stems}

    def _stem(self, name: str, scene: Scene) -> str:
        """A figure keeps the name that it first had, so that a paper which includes it stays right."""
        names, key = self._memory["names"], f"{name} {scene.key}"
        if key not in names:
            stem = "-".join(filter(None, (name, scene.slug)))
            names[key] = f"{stem}-{scene.key}" if stem in names.values() else stem
        return names[key]

    def _is_there(self, stem: str) -> bool:
        suffixes = self._entries[stem]["suffixes"] if stem in self._entries else ["missing"]
        return all((self.folder / f"{stem}.{suffix}").exists() for suffix in suffixes)

    def _write_page(self) -> None:
        scenes: dict[str, dict[str, Any]] = {}
        for stem, entry in sorted(self._entries.items(), key=lambda item: item[1]["scene"]):
            if self._is_there(stem):
                scenes.setdefault(entry["scene"], {})[stem] = entry
        source = Path(__file__).with_name("index.html").read_text(encoding="utf-8")
        write_bytes(
            self.page, jinja2.Template(source, autoescape=True, trim_blocks=True).render(scenes=scenes).encode()
        )


def draw(chart: Chart, stem: Path) -> None:
    from tlcrl.analysis import drawing

    drawing.draw(chart, stem)


def _get_ready() -> None:
    """Loads matplotlib while the runs are still being read."""
    importlib.import_module("tlcrl.analysis.drawing")


def made(folder: Path) -> Path:
    try:
        folder.expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Name another folder with into=DIR.") from None
    return folder.expanduser()
