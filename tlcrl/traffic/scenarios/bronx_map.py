"""The exploration paper's piece of the Bronx, as SUMO's plain node, edge and population descriptions.

The geometry is © OpenStreetMap contributors, under the Open Database License: openstreetmap.org/copyright.
"""

from itertools import pairwise

# Metres east and north. A junction is named by its two streets, in alphabetical order.
JUNCTIONS = {
    "Fenton_Mace": (5.8, 563.6), "Eastchester_Mace": (90.9, 562.6), "Mace_Woodhull": (231.6, 561.0),
    "Mace_Mickle": (311.0, 560.1), "Mace_Westervelt": (390.7, 559.4), "Kingsland_Mace": (469.5, 558.3),
    "Fenton_Waring": (3.5, 356.3), "Eastchester_Waring": (113.6, 355.1), "Waring_Woodhull": (229.5, 353.8),
    "Mickle_Waring": (308.7, 352.9), "Waring_Westervelt": (388.1, 352.0),
    "Astor_Fenton": (2.5, 213.2), "Astor_Eastchester": (132.0, 200.5), "Astor_Woodhull": (228.0, 191.3),
    "Astor_Westervelt": (385.8, 176.9), "Astor_Kingsland": (464.9, 170.2),
    "Fenton_Pelham": (0.0, 81.5), "Eastchester_Pelham": (109.2, 65.6), "Pelham_Woodhull": (226.1, 45.2),
    "Pelham_Westervelt": (383.8, 15.6), "Kingsland_Pelham": (462.8, 0.0),
}  # fmt: skip
SIGNALS = ("Astor_Eastchester", "Eastchester_Mace", "Eastchester_Waring", "Fenton_Waring", "Waring_Woodhull")

# Each stretch of a street, by the streets that it meets.
_STRETCHES = (
    ("Mace", "Fenton Eastchester Woodhull Mickle Westervelt Kingsland"),
    ("Waring", "Fenton Eastchester Woodhull Mickle Westervelt"),
    ("Astor", "Fenton Eastchester Woodhull"),
    ("Astor", "Westervelt Kingsland"),
    ("Pelham", "Kingsland Westervelt Woodhull Eastchester Fenton"),
    ("Fenton", "Pelham Astor Waring Mace"),
    ("Eastchester", "Pelham Astor Waring Mace"),
    ("Woodhull", "Pelham Astor Waring Mace"),
    ("Mickle", "Waring Mace"),
    ("Westervelt", "Pelham Astor Waring Mace"),
    ("Kingsland", "Pelham Astor Mace"),
)
_MAIN_ROAD, _ONE_WAY = "Eastchester", "Pelham"
_BENDS = {frozenset(("Eastchester_Pelham", "Astor_Eastchester")): (133.9, 142.8)}
_SIDE_STREET = {"Waring_Westervelt", "Mace_Westervelt"}  # gives way at both ends
_NO_U_TURNS = (  # at the end of the edges whose ids end like this
    *("-Astor_Kingsland", "-Eastchester_Mace", "-Eastchester_Waring"),
    *("Kingsland_Mace-Mace_Westervelt", "Waring_Westervelt-Mace_Westervelt"),
    *("Mace_Westervelt-Mace_Mickle", "Mace_Westervelt-Waring_Westervelt"),
)
# On the authors' map this approach has no light, and gives way instead.
_UNSIGNALLED = "Eastchester_Waring-Astor_Eastchester"

# Where commuters cross the map's border: edge, metres along it, share of those who enter, share of those who leave.
_GATES = (
    ("Fenton_Mace-Eastchester_Mace", 1, 0.55, 0),
    ("Kingsland_Pelham-Pelham_Westervelt", 1, 0.25, 0),
    ("Fenton_Pelham-Astor_Fenton", 1, 0.2, 0),
    ("Astor_Fenton-Fenton_Pelham", 115, 0, 0.4),
    ("Eastchester_Mace-Fenton_Mace", 70, 0, 0.25),
    ("Mace_Westervelt-Kingsland_Mace", 60, 0, 0.2),
    ("Astor_Kingsland-Kingsland_Pelham", 150, 0, 0.15),
)
# Edge, metres along it, youngest and oldest pupil, places, opening and closing hour.
_SCHOOLS = (
    ("Mickle_Waring-Mace_Mickle", 130, 0, 12, 450, 8.5, 14.5),
    ("Astor_Eastchester-Eastchester_Waring", 85, 12, 18, 850, 9, 15),
)
_AGES = ((0, 34, 51), (34, 64, 37), (64, 90, 12))  # from, to, per cent
_WORK = {"opening": {8: 0.15, 8.5: 0.25, 9: 0.6}, "closing": {12: 0.1, 17.5: 0.3, 18: 0.6}}  # hour: share
_CENSUS = (
    '<general inhabitants="8766" households="3110" carRate="0.45" incomingTraffic="466" outgoingTraffic="2275"'
    ' childrenAgeLimit="19" retirementAgeLimit="62" unemploymentRate="0.057" footDistanceLimit="1320"/>'
    '<parameters carPreference="0.668" uniformRandomTraffic="0.25" freeTimeActivityRate="0.15"'
    ' departureVariation="300" meanTimePerKmInCity="360"/>'
)


def _junction(*streets: str) -> str:
    return "_".join(sorted(streets))


# By id: the street, and the junctions at which the edge starts and ends.
EDGES = {
    f"{start}-{end}": (street, start, end)
    for street, crossed in _STRETCHES
    for ends in pairwise(_junction(street, other) for other in crossed.split())
    for start, end in ([ends] if street == _ONE_WAY else [ends, ends[::-1]])
}


def nodes() -> str:
    kinds = {name: "traffic_light" if name in SIGNALS else "priority" for name in JUNCTIONS}
    rows = (f'<node id="{name}" x="{x}" y="{y}" type="{kinds[name]}"/>' for name, (x, y) in JUNCTIONS.items())
    return f"<nodes>{''.join(rows)}</nodes>"


def edges() -> str:
    rows = []
    for edge, (street, start, end) in EDGES.items():
        speed, priority = (27.78, 2) if street == _MAIN_ROAD else (13.89, int({start, end} != _SIDE_STREET))
        points = (JUNCTIONS[start], _BENDS.get(frozenset((start, end))), JUNCTIONS[end])
        shape = " ".join(f"{x},{y}" for x, y in filter(None, points))
        rows.append(
            f'<edge id="{edge}" from="{start}" to="{end}" name="{street}" speed="{speed}" priority="{priority}"'
            f' shape="{shape}" spreadType="{"center" if street == _ONE_WAY else "right"}"/>'
        )
    return f"<edges>{''.join(rows)}</edges>"


def connections() -> str:
    rows = [f'<delete from="{edge}" to="{b}-{a}"/>' for edge, (_, a, b) in EDGES.items() if edge.endswith(_NO_U_TURNS)]
    rows += [
        f'<connection from="{_UNSIGNALLED}" to="{edge}" fromLane="0" toLane="0" uncontrolled="true"/>'
        for edge, (_, start, _) in EDGES.items()
        if start == EDGES[_UNSIGNALLED][2]
    ]
    return f"<connections>{''.join(rows)}</connections>"


def population() -> str:
    """The statistics that activitygen turns into trips. All workplaces are on the main road."""
    sections = {
        "population": [f'<bracket beginAge="{a}" endAge="{b}" peopleNbr="{share}"/>' for a, b, share in _AGES],
        "workHours": [
            f'<{event} hour="{hour * 3600:.0f}" proportion="{share}"/>'
            for event, hours in _WORK.items()
            for hour, share in hours.items()
        ],
        "streets": [
            f'<street edge="{edge}" population="{homes}" workPosition="{jobs}"/>'
            for edge, (street, *_) in EDGES.items()
            for homes, jobs in [(150, 10) if street == _MAIN_ROAD else (170, 0)]
        ],
        "cityGates": [
            f'<entrance edge="{edge}" pos="{at}" incoming="{enter}" outgoing="{leave}"/>'
            for edge, at, enter, leave in _GATES
        ],
        "schools": [
            f'<school edge="{edge}" pos="{at}" beginAge="{youngest}" endAge="{oldest}" capacity="{places}"'
            f' opening="{opens * 3600:.0f}" closing="{closes * 3600:.0f}"/>'
            for edge, at, youngest, oldest, places, opens, closes in _SCHOOLS
        ],
    }
    return (
        f"<city>{_CENSUS}{''.join(f'<{tag}>' + ''.join(rows) + f'</{tag}>' for tag, rows in sections.items())}</city>"
    )
