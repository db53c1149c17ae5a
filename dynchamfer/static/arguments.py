"""The two arguments of a static measure, either of which may be an `Index`."""

from typing import Any, NamedTuple

import numpy as np

from dynchamfer.core.inputs import Points, check_channels_last
from dynchamfer.core.metrics import Metric
from dynchamfer.core.names import paired_by_name
from dynchamfer.search.clouds import Cloud, Kept, whole
from dynchamfer.search.many.blocks import Collection
from dynchamfer.static.batches import as_clouds, as_joined, check_dims, without_padding
from dynchamfer.static.index import Index


class Argument(NamedTuple):
    name: str
    clouds: Any  # An `Index`, a legal cloud, or a list or a stack of them.
    is_batch: bool

    def cloud(self, metric: Metric) -> Cloud:
        """For one that is no batch."""
        if isinstance(self.clouds, Index):
            return self.clouds.kept_clouds(metric)[0]
        return whole(metric.prepare(self.clouds, self.name))

    def each(self, metric: Metric, count: int) -> Points | list[Cloud]:
        """A cloud for each of `count` pairs."""
        if not self.is_batch:
            cloud = self.cloud(metric)
            return [cloud if isinstance(cloud, Kept) else Kept(*cloud)] * count
        if isinstance(self.clouds, Index):
            return self.clouds.kept_clouds(metric)
        if isinstance(self.clouds, np.ndarray):
            return metric.prepare(self.clouds, self.name)
        prepared = (
            metric.prepare(each, f"{self.name}[{at}]") for at, each in enumerate(self.clouds)
        )
        return list(map(whole, prepared))

    def collection(self, metric: Metric) -> Collection:
        """A cloud alone counts as a batch of one."""
        if isinstance(self.clouds, Index):
            return self.clouds.collection(metric)
        if not self.is_batch:
            metric.check(self.clouds, self.name)
        batch = self.clouds if self.is_batch else self.clouds[None]
        return Collection(as_joined(batch, self.name, metric), metric)


def as_collections(a: Argument, b: Argument, metric: Metric) -> tuple[Collection, Collection]:
    first = a.collection(metric)
    second = first if b.clouds is a.clouds else b.collection(metric)
    check_dims((a.name, b.name), first.dim, second.dim)
    return first, second


def default_metric(metric: str | None, convention: str | None, a: Any, b: Any) -> str | None:
    """If the call names none, that which an index was given."""
    if metric is not None or convention is not None:
        return metric
    first, second = (each.metric if type(each) is Index else None for each in (a, b))
    if first and second and first != second:
        raise ValueError(f"one index is for {first} and the other for {second}: give metric")
    return first or second


def as_argument(values: Any, name: str, lengths: Any) -> Argument:
    if type(values) is not Index:
        values = values if lengths is None else without_padding(values, name, lengths)
        return Argument(name, *as_clouds(values, name))
    if lengths is not None:
        raise ValueError(f"an index has no padding, so it takes no {name}_lengths")
    return Argument(name, values, values.is_batch)


def as_pair(
    a: Any, b: Any, lengths: tuple[Any, Any] = (None, None), names: tuple[str, str] = ("a", "b")
) -> tuple[Argument, Argument]:
    if type(a) is not np.ndarray and type(b) is not np.ndarray:
        # The first sets the order of the columns, and an index cannot change its own.
        a, b = reversed(paired_by_name(b, a)) if type(b) is Index else paired_by_name(a, b)
    if lengths[0] is None and lengths[1] is None:
        shapes = getattr(a, "shape", ()), getattr(b, "shape", ())
        check_channels_last(*shapes, names, "" if names == ("a", "b") else "a list of clouds")
    first = as_argument(a, names[0], lengths[0])
    if b is a and lengths[1] is lengths[0]:
        return first, first._replace(name=names[1])
    return first, as_argument(b, names[1], lengths[1])
