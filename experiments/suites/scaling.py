"""The time of each single update, and of the query after it, against the number of points."""

import numpy as np

from datasets import generated
from datasets.pair import Pair
from datasets.sources import Folders, Unavailable
from dynchamfer.core.definitions import A, B
from dynchamfer.replay.streams import Stream, Update, deletion, insertion
from dynchamfer.tracking.store import PointStore
from experiments.suites.suite import Case, Plan, Settings, Suite

SIZES = (1_000, 10_000, 100_000, 1_000_000)
_TURNS = 500  # Of four updates each, so that a run's 99.9th percentile is not its worst.
_WINDOW = 500  # The paper's, on its large sets.


def _surfaces(folders: Folders) -> Pair:
    rng = np.random.default_rng(0)
    a, b = (generated.torus(SIZES[-1] + _TURNS, rng, thickness) for thickness in (0.35, 0.3))
    return Pair("3-d tori (generated), n in each set", a, b)


def _clusters(folders: Folders) -> Pair:
    points = generated.clusters(SIZES[-1] + 2 * _TURNS + _WINDOW, 32, np.random.default_rng(0))
    b, a = np.split(points, [_WINDOW + _TURNS])
    return Pair(f"32-d clusters (generated), n in A and {_WINDOW} in B", a, b)


def _spare_room(build: list[Update]) -> int:
    """How many more points a tracker's arrays hold after those inserts, before they must grow."""
    store = PointStore(1)
    for update in [*build, insertion(A, 0)]:  # A turn holds one more point for a moment.
        store.add(np.zeros((update.stop - update.start, 1)), update.side)
    return len(store.points) - sum(store.sizes()) + 1


def stream(pair: Pair, size_a: int, size_b: int, turns: int) -> Stream:
    """In a turn each set gains a point and then loses one. Every update is a step, and is read.

    Two steps follow the turns, so that the worst update is among those timed: copies of A fill the
    tracker's arrays, and then one more insert makes them grow.
    """
    result = Stream((pair.a[: size_a + turns], pair.b[: size_b + turns]))
    for side, size in ((A, size_a), (B, size_b)):
        singly = min(size, turns)  # Only a point that came by itself can leave by itself.
        result.build += [insertion(side, row) for row in range(singly)]
        result.build += [insertion(side, singly, size)] * (singly < size)
    for turn in range(turns):
        for side, size in ((A, size_a), (B, size_b)):
            result.add_step([insertion(side, size + turn)], read=True)
            result.add_step([deletion(side, turn)], read=True)
    spare = _spare_room(result.build)
    copies = [insertion(A, 0, min(size_a, left)) for left in range(spare, 0, -size_a)]
    result.add_step(copies, read=True)
    result.add_step([insertion(A, 0)], read=True)
    return result


def plan(pair: Pair, settings: Settings) -> Plan:
    turns = min(_TURNS, len(pair.a) // 2, len(pair.b) // 2)
    most_a, most_b = len(pair.a) - turns, len(pair.b) - turns
    if not turns or settings.window > most_b:
        raise Unavailable("it has too few points to fill the sets and then update them")
    runs = settings.runs(methods=["stratified"])
    shapes = [
        {"size_a": size, "size_b": settings.window or min(size, most_b), "turns": turns}
        for size in dict.fromkeys(min(size, most_a) for size in SIZES)
    ]
    return [(Case(f"n = {x['size_a']:,}", stream, x, replays=3), runs) for x in shapes]


SUITE = Suite(plan, {"surfaces": _surfaces, "wide": _clusters}, seeds=2, lacks=("every",))
