"""`Index`: a cloud, or a batch, that is searched many times."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynchamfer.core.definitions import define
from dynchamfer.core.inputs import Floats, Ids, as_rows, check_channels_last, check_coordinates
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.core.names import names_of, paired_by_name
from dynchamfer.search.clouds import Cloud, Joined, Kept, whole
from dynchamfer.search.many.blocks import Collection
from dynchamfer.search.nearest import build_ahead, find_nearest_each
from dynchamfer.static.batches import as_clouds, as_joined


class Index:
    """A copy of a cloud or a batch, with its search structures. It goes wherever they do.

    Any number of threads may query it. A pickle holds the points, and loading builds the rest.

    Args:
        clouds: A cloud of shape (m, dim), an array of shape (clouds, m, dim), or a list of clouds.
        metric: What to build for, which also becomes the default of calls that take the index.
            Another metric gives the right result too, and builds what it needs on first use.

    >>> index = Index([[0, 0], [3, 4]])
    >>> index.nearest([[3, 5], [1, 0]])
    (array([1., 1.]), array([1, 0]))
    >>> from dynchamfer import chamfer_distance
    >>> chamfer_distance([[3, 5], [1, 0]], index)
    2.0
    """

    def __init__(self, clouds: ArrayLike | list[Any], *, metric: str | None = None) -> None:
        chosen = METRICS[define(metric, None, None, None).metric]
        tables = clouds if isinstance(clouds, (list, tuple)) else [clouds]
        columns = names_of(tables[0]) if len(tables) else None
        (clouds,) = paired_by_name(clouds)
        shape = getattr(clouds, "shape", ())
        check_channels_last(shape, shape, ("clouds", "clouds"), "a list of clouds")
        given, is_batch = as_clouds(clouds, "clouds")
        if not is_batch:
            chosen.check(given, "clouds")
        joined = as_joined(list(given) if is_batch else [given], "clouds", chosen)  # A copy.
        self.__setstate__((joined, is_batch, metric, columns))

    def nearest(self, points: ArrayLike) -> tuple[Floats, Ids]:
        """Each point's distance to the cloud, and the row of its neighbour there.

        Args:
            points: Of shape (n, dim), which gives two arrays of shape (n,), or one point of shape
                (dim,). For an index of a batch they gain a first axis, of clouds.
        """
        metric = METRICS[self.metric or "euclidean"]
        queries, single = as_rows(paired_by_name(self, points)[1], self.dim, "points")
        check_coordinates(queries, "points")
        targets = self.kept_clouds(metric)
        distances = np.empty((len(targets), len(queries)))
        rows = np.empty(distances.shape, np.int64)
        if len(queries):
            asking: list[Cloud] = [Kept(*whole(metric.prepare(queries, "points")))] * len(targets)
            found = find_nearest_each(asking, targets, metric, False, lambda ways: ways[0])
            for cloud, matches in enumerate(found):
                rows[cloud], distances[cloud] = matches.rows, metric.distances(matches.costs)
        wanted = slice(None) if self.is_batch else 0, 0 if single else slice(None)
        return distances[wanted], rows[wanted]

    def collection(self, metric: Metric) -> Collection:
        """For the rest of the package."""
        if metric.unit not in self._collections:
            self._collections[metric.unit] = Collection(self._joined, metric, keep=True)
        return self._collections[metric.unit]

    def kept_clouds(self, metric: Metric) -> list[Cloud]:
        """For the rest of the package."""
        return [cloud for block in self.collection(metric).blocks() for cloud in block.clouds]

    def __len__(self) -> int:
        """The number of points in a cloud, or of clouds in a batch."""
        return len(self._joined.starts) - 1 if self.is_batch else len(self._joined.points)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        points, starts = self._joined
        if copy is False:
            raise ValueError("an index gives only copies of its points")
        return np.array(np.split(points, starts[1:-1]) if self.is_batch else points, dtype)

    def __getstate__(self) -> tuple[Any, ...]:
        return tuple(self._joined), self.is_batch, self.metric, self.columns

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        arrays, self.is_batch, self.metric, self.columns = state
        # Dask may hand over read-only buffers, for which Numba would compile every kernel again.
        self._joined = Joined(*(np.require(each, requirements=("C", "A", "W")) for each in arrays))
        self.dim, metric = self._joined.points.shape[1], METRICS[self.metric or "euclidean"]
        self._collections: dict[bool, Collection] = {}
        for block in self.collection(metric).blocks():
            if self.is_batch:
                block.build_ahead(metric)
            else:
                build_ahead(block.clouds[0], metric)

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} {'clouds' if self.is_batch else 'points'}, {self.dim}-d>"
