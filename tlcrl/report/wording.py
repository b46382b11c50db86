"""Numbers and names as the page shows them."""

import math

from tlcrl.report.travellers import WALKERS

_CLASSES = {
    "passenger": "cars",
    "bus": "buses",
    "coach": "coaches",
    "delivery": "vans",
    "emergency": "emergency vehicles",
    "ignoring": "vehicles that may use any lane",
    "rail_urban": "urban trains",
    WALKERS: "walkers",
    **{name: f"{name}s" for name in ("bicycle", "truck", "trailer", "tram", "taxi", "motorcycle", "moped", "scooter")},
}


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def number(value: float, decimals: int = 1, sign: str = "") -> str:
    return f"{value:{sign}z,.{decimals}f}".replace("-", "−") if is_number(value) else "–"


def signed(value: float, decimals: int = 1) -> str:
    return number(value, decimals, "+")


def percent(share: float, sign: str = "") -> str:
    return f"{number(100 * share, 0, sign)}%" if is_number(share) else "–"


def class_name(name: str) -> str:
    return _CLASSES.get(name, f"class {name}")


def counted(count: float, thing: str) -> str:
    return f"{count:,.0f} {thing}{'' if count == 1 else 'es' if thing.endswith('ch') else 's'}"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))
