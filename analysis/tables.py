"""Tables as CSV, LaTeX and Markdown. Text stays text in each."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA = r"'*[=+\-@\t\r]"  # a spreadsheet would evaluate text that starts like this
_MARKUP = re.compile(r"[\\`*<>|&~$#]|\](?=\()|(?<![^\W_])_|_(?![^\W_])")  # inside a word, an underscore is plain
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}
    | {"±": r"$\pm$", "−": "$-$", "–": "--", "Δ": r"$\Delta$", "†": r"\dag{}"}
)


@dataclass(frozen=True)
class Table:
    numbers: pd.DataFrame  # for the CSV file
    text: pd.DataFrame  # the same, rounded and headed for readers
    notes: list[str] = field(default_factory=list)

    def write(self, stem: Path) -> None:
        write_csv(self.numbers, Path(f"{stem}.csv"))
        Path(f"{stem}.tex").write_text(latex(self.text, self.notes), encoding="utf-8")
        Path(f"{stem}.md").write_text(markdown(self.text, self.notes), encoding="utf-8")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    safe = table.rename(columns=_defused)
    for column in safe.select_dtypes(exclude="number"):
        safe[column] = safe[column].map(_defused, na_action="ignore")
    safe.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    """Every cell as text, as it was before `write_csv`."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig", skipinitialspace=True)
    table = table.fillna("").replace(f"^'(?={_FORMULA})", "", regex=True)
    return table[(table != "").any(axis="columns")]


def latex(table: pd.DataFrame, notes: list[str]) -> str:
    """A `tabular` for the booktabs package, with the notes as comments."""

    def line(cells: Any) -> str:
        return " & ".join(str(cell).translate(_LATEX) for cell in cells) + r" \\"

    return "\n".join(
        [
            *("% " + " ".join(note.split()) for note in notes),
            r"\begin{tabular}{" + "".join("r" if is_number else "l" for is_number in _numeric(table)) + "}",
            r"\toprule",
            line(table.columns),
            r"\midrule",
            *map(line, table.itertuples(index=False)),
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )


def markdown(table: pd.DataFrame, notes: list[str]) -> str:
    """In GitHub's form, with the notes as a list below."""

    def escaped(text: object) -> str:
        return _MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))

    rule = ["---:" if is_number else "---" for is_number in _numeric(table)]
    rows = [map(escaped, table.columns), rule, *(map(escaped, row) for row in table.itertuples(index=False))]
    lines = [f"| {' | '.join(row)} |" for row in rows] + [""] * bool(notes) + [f"- {escaped(note)}" for note in notes]
    return "\n".join(lines) + "\n"


def _numeric(table: pd.DataFrame) -> list[bool]:
    return [bool(table[column].astype(str).str.match(r"[\d(−–]").all()) for column in table.columns]


def rounded(value: float, like: float | None = None) -> str:
    """To three significant digits of `like`, or of itself, but with every digit before the point."""
    if not math.isfinite(value):
        return "–"
    size = abs(like or value) or 1
    decimals = min(6, max(0, 2 - math.floor(math.log10(size))))
    return f"{value:z,.{decimals}f}".replace("-", "−")


def whole(value: float) -> str:
    return rounded(value, like=100)


def with_margin(value: float, margin: float) -> str:
    if not math.isfinite(value + margin):
        return rounded(value)
    size = max(abs(value), margin)
    if size >= 1e6:
        return f"({with_margin(value / 1e6, margin / 1e6)})M"
    return f"{rounded(value, size)} ± {rounded(margin, size)}"


def _defused(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell
