"""From runs and specs to the figures and tables in a gallery."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from tlcrl.analysis.chart import Chart
from tlcrl.analysis.curves import curves
from tlcrl.analysis.evaluations import evaluations
from tlcrl.analysis.gallery import Gallery
from tlcrl.analysis.grouping import Scene, split_pools, split_scenes
from tlcrl.analysis.hyperparameters import hyperparameters
from tlcrl.analysis.leaderboard import STUDY, leaderboard
from tlcrl.analysis.palette import Palette
from tlcrl.analysis.records import digest, no_results, read_folders
from tlcrl.analysis.scores import scores
from tlcrl.analysis.selection import Request, usual_requests
from tlcrl.analysis.spec import BUILT_IN, Spec
from tlcrl.analysis.tables import Table
from tlcrl.analysis.transfer import transfer
from tlcrl.errors import UserError
from tlcrl.store.folder import RunFolder


def draw_requests(gallery: Gallery, requests: Sequence[Request], *, insist: bool = False) -> list[str]:
    """Gives the stems of the files. With `insist`, a spec that yields nothing is an error."""
    stems: list[str] = []
    for spec, chosen in requests:
        scenes = split_scenes(chosen, spec.metric if spec.kind != "hyperparameters" else ())
        drawn = [
            gallery.add(name, scene, result)
            for scene in scenes
            for name, result in _results(scene, spec, gallery.palette)
        ]
        if insist and not drawn:
            raise UserError(f"{spec.name}: the chosen runs have no {spec.kind} of {', '.join(spec.metric)} to show")
        stems += drawn
    return stems


def draw_usual(gallery: Gallery, root: Path, folders: Sequence[RunFolder], *, accept_changes: bool) -> list[str]:
    """Scenarios never share a figure, so one whose runs have not changed is neither read nor drawn again."""
    by_scenario: dict[str, list[RunFolder]] = defaultdict(list)
    entrants = []
    for folder in folders:
        name = ""  # for those that cannot be read, which `read_folders` reports
        with suppress(UserError):
            name = (record := folder.record())["scenario"]
            entrants += [folder] * (STUDY in folder.studies(record))
        by_scenario[name].append(folder)
    ours = [
        (file.name, file.stat().st_mtime_ns)
        for file in sorted([*Path(__file__).parent.glob("*.py"), *BUILT_IN.iterdir()])
    ]
    stems, has_results = [], False
    for name, own in sorted(by_scenario.items()):
        edition = digest([ours, accept_changes, [folder.edition() for folder in own]], length=None)
        if (drawn := gallery.up_to_date(name, edition)) is None:
            runs, is_whole = read_folders(own, accept_changes=accept_changes)
            drawn = draw_requests(gallery, usual_requests(runs, ()))
            gallery.remember(name, edition if is_whole else None, drawn)
            has_results |= bool(runs)
        stems += drawn
    if entrants and (table := leaderboard(read_folders(entrants, accept_changes=accept_changes)[0])):
        stems.append(gallery.add(STUDY, Scene("All maps", "", STUDY, []), table))
    if not stems:
        raise no_results(root, folders) if not has_results else UserError(f"Every run in {root} has failed.")
    return stems


def _results(scene: Scene, spec: Spec, palette: Palette) -> Iterator[tuple[str, Chart | Table]]:
    if spec.kind == "tests" and not any(run.tests for run in scene.runs):
        return
    if spec.kind == "transfer" and not any(run.record["source"] for run in scene.runs):
        return
    pools = split_pools(scene.runs, spec)
    if spec.name.endswith("-best-worst") and sum(pool.learns for pool in pools) < 2:
        return  # it would be the plain figure once more
    result: Chart | Table | None = None
    match spec.kind:
        case "curves":
            result = curves(scene, pools, spec, palette)
        case "scores":
            result = scores(scene, pools, spec)
        case "transfer":
            result = transfer(scene, pools, spec)
        case "hyperparameters":
            result = hyperparameters(pools, spec)
        case "tests":
            if both := evaluations(scene, pools, spec, palette):
                yield f"{spec.name}-table", both[1]
                result = both[0]
    if result:
        yield spec.name, result
