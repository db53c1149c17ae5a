"""One-off exact searches, by whichever method should be the fastest."""

import math
from collections.abc import Callable

import numpy as np

from dynchamfer.compiled.threads import run_each
from dynchamfer.core.inputs import Points
from dynchamfer.core.metrics import Metric
from dynchamfer.search import scan
from dynchamfer.search.boxes import index as box_index
from dynchamfer.search.boxes import k_nearest
from dynchamfer.search.boxes.k_nearest import Found
from dynchamfer.search.clouds import (
    Cloud,
    Kept,
    Matches,
    Padded,
    compact,
    room_for,
    unbuilt,
    whole,
)
from dynchamfer.search.products import codebook
from dynchamfer.search.products import index as product_index

# Up to the first a tree always prunes well. Up to the second it does if the points lie near a
# surface of few dimensions, which a trial shows.
MOST_BOX_DIMS, MOST_TRIAL_DIMS = 8, 64
SETUP_SECONDS = 20e-6  # What Python adds to a search by boxes or by products.
_TRIAL_SHARE = 1 / 8  # Of brute force's time, the most that trees may take to build.


def build_ahead(cloud: Kept, metric: Metric) -> None:
    """Build what `find_nearest` is likeliest to ask for."""
    if cloud.points.shape[1] <= MOST_BOX_DIMS:
        box_index.tree_of(cloud, cloud.points.dtype)
    elif not metric.l1:
        product_index.first_codebook(cloud)


def _by_boxes(
    clouds: tuple[Cloud, Cloud], l1: bool, sources: range, to_beat: float = math.inf
) -> list[Matches] | None:
    """None if a trial says that each direction would take over `to_beat` seconds."""
    # Results land at the query tree's labels, so those must count from 0.
    own = [compact(cloud) if side in sources else cloud for side, cloud in enumerate(clouds)]
    found = [room_for(own[source]) for source in sources]
    for dtype in (np.promote_types(own[0].points.dtype, own[1].points.dtype), np.float64):
        trees = box_index.build_each(own, dtype)
        searches = [(trees[1 - side], trees[side], l1, found[side]) for side in sources]
        if to_beat < math.inf and not all(box_index.beats(to_beat, *each) for each in searches):
            return None
        if all(box_index.search(*each) for each in searches):
            break
    for side in sources:
        if own[1 - side] is not clouds[1 - side]:
            found[side].rows[:] = clouds[1 - side].rows[found[side].rows]
    return found


def _by_ranks(clouds: tuple[Cloud, Cloud], l1: bool, sources: range) -> list[Matches]:
    """As `_by_boxes`, keeping every near tie to settle it in float64."""
    trees, found = k_nearest.build(list(clouds), 1), [room_for(clouds[side]) for side in sources]
    for side, (rows, costs) in enumerate(found):
        k_nearest.search(trees[side], trees[1 - side], l1, Found(rows[:, None], costs[:, None]))
    return found


def find_nearest(
    first: Cloud, second: Cloud, metric: Metric, both_ways: bool, first_of_ties: bool = False
) -> list[Matches]:
    """Match each point of `first` in `second`, and with `both_ways` the reverse as well.

    A gradient depends on which of tied neighbours is taken. `first_of_ties` takes the lowest row
    in up to MOST_BOX_DIMS dimensions, for whole clouds of one dtype, and makes the tree slower.
    """
    l1, dim, n, m = metric.l1, first.points.shape[1], len(first.rows), len(second.rows)
    itemsize = max(first.points.itemsize, second.points.itemsize)
    scanning = scan.seconds(n, m, dim, itemsize)
    if scanning > SETUP_SECONDS:
        clouds, sources, found = (first, second), range(1 + both_ways), None
        building = SETUP_SECONDS + (unbuilt(first) + unbuilt(second)) * box_index.build_seconds(dim)
        products = codebook.seconds(n, m, dim, n + unbuilt(second))
        framing = codebook.framing_seconds(dim) if unbuilt(second) else 0.0
        multiplying = math.inf if l1 else SETUP_SECONDS + framing + products
        brute_force = min(scanning, multiplying)
        if dim <= MOST_BOX_DIMS:
            if first_of_ties:
                return _by_ranks(clouds, l1, sources)
            if building + n * box_index.query_seconds(dim) < brute_force * len(sources):
                found = _by_boxes(clouds, l1, sources)
        elif dim <= MOST_TRIAL_DIMS and building < _TRIAL_SHARE * brute_force:
            found = _by_boxes(clouds, l1, sources, brute_force)
        if found:
            return found
        if multiplying < scanning:
            return [product_index.nearest(clouds[side], clouds[1 - side]) for side in sources]
    forward = scan.search(first, second, l1, scanning)
    return [forward, scan.search(second, first, l1, scanning)] if both_ways else [forward]


def scan_if_small(pairs: Padded, metric: Metric, found: Matches) -> bool:
    """Fill `found` in one call, if Python's share of `find_nearest` would outweigh the search."""
    x, y, _ = pairs
    scanning = scan.seconds(x.shape[1], y.shape[1], x.shape[2], max(x.itemsize, y.itemsize))
    if small := scanning < 2 * SETUP_SECONDS:
        scan.search_pairs(pairs, metric.l1, found, scanning)
    return small


def find_nearest_each[Result](
    firsts: Points | list[Cloud],
    seconds: Points | list[Cloud],
    metric: Metric,
    both_ways: bool,
    finish: Callable[[list[Matches]], Result],
) -> list[Result]:
    """`finish(find_nearest(...))` for each pair of clouds, from two stacks or lists."""
    if isinstance(firsts, np.ndarray) and isinstance(seconds, np.ndarray):
        (count, n, _), m = firsts.shape, seconds.shape[1]
        shape, sizes = (count, n + both_ways * m), np.tile([n, m], (count, 1))
        rows, costs = found = Matches(np.empty(shape, np.int32), np.empty(shape))
        if scan_if_small(Padded(firsts, seconds, sizes), metric, found):
            sides = (slice(n), slice(n, None))[: 1 + both_ways]
            ways = [map(Matches, rows[:, side], costs[:, side]) for side in sides]
            return [finish(list(matches)) for matches in zip(*ways, strict=True)]

    def search(pair: tuple[Cloud, Cloud]) -> Result:
        return finish(find_nearest(*pair, metric, both_ways))

    lists = (each if isinstance(each, list) else map(whole, each) for each in (firsts, seconds))
    pairs = list(zip(*lists, strict=True))
    points = sum(len(first.rows) + len(second.rows) for first, second in pairs)
    # Threads would spend small pairs' time waiting for the GIL.
    return run_each(search, pairs, points * box_index.SEARCH_SECONDS - len(pairs) * SETUP_SECONDS)
