"""A made-up town in CityFlow's format: the crossings A and B, side by side, with a lane for each turn."""

import json

from tlcrl.inspection.cityflow.conversion import convert

PLACES = {"A": (0, 0), "B": (150, 0), "w": (-150, 0), "e": (300, 0)}
PLACES |= {"p": (0, 150), "q": (150, 150), "r": (0, -150), "s": (150, -150)}
AROUND = {"A": "pBrw", "B": "qesA"}  # clockwise from the north
TURNS = ("turn_left", "go_straight", "turn_right")  # by lane, from the left
CAR = {"length": 5, "width": 2, "minGap": 2.5, "maxSpeed": 11.111, "headwayTime": 2}
CAR |= {"maxPosAcc": 2, "usualPosAcc": 2, "maxNegAcc": 4.5, "usualNegAcc": 4.5}


def point(name):
    return dict(zip("xy", PLACES[name], strict=True))


def crossing(name):
    """Road link 3 * arm + lane. Its phases are the clearance, the two straights and the two pairs of lefts."""
    arms, rights = AROUND[name], [2, 5, 8, 11]
    links = [
        {"type": turn, "startRoad": arms[arm] + name, "endRoad": name + arms[(arm + lane + 1) % 4]}
        | {"laneLinks": [{"startLaneIndex": lane, "endLaneIndex": end} for end in range(3)]}
        for arm in range(4)
        for lane, turn in enumerate(TURNS)
    ]
    greens = ([], [4, 10], [1, 7], [3, 9], [0, 6])
    phases = [{"time": 20 if green else 5, "availableRoadLinks": green + rights} for green in greens]
    return {"virtual": False, "width": 15, "roadLinks": links, "trafficLight": {"lightphases": phases}}


def roadnet():
    pairs = sorted({pair for name, arms in AROUND.items() for arm in arms for pair in (name + arm, arm + name)})
    roads = [
        {"id": a + b, "startIntersection": a, "endIntersection": b, "points": [point(a), point(b)]}
        | {"lanes": [{"width": 4, "maxSpeed": 11.111} for _ in range(3)]}
        for a, b in pairs
    ]
    nodes = [{"id": name, "point": point(name), "width": 0, "virtual": True} for name in PLACES]
    return {"roads": roads, "intersections": [n | (crossing(n["id"]) if n["id"] in AROUND else {}) for n in nodes]}


def entry(route, start=0, end=None, interval=1, **vehicle):
    times = {"startTime": start, "endTime": start if end is None else end, "interval": interval}
    return {"vehicle": CAR | vehicle, "route": route.split(), **times}


def save(folder, net, flow):
    files = folder / "roadnet.json", folder / "flow.json"
    for file, content in zip(files, (net, flow), strict=True):
        file.write_text(json.dumps(content))
    return files


def build(folder, seconds=300):
    """Its sumocfg. Nearly all traffic goes straight from west to east and back."""
    flow = [entry("wA AB Be", 0, -1, 5), entry("eB BA Aw", 0, -1, 5), entry("pA Ar", 0, -1, 70)]
    return convert(*save(folder, roadnet(), flow), folder / "town", (), seconds).sumocfg
