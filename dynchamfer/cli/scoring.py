"""Scores one pair of files for `dynchamfer distance`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from dynchamfer.cli import progress
from dynchamfer.cli.sources import NO_SURFACE, Source, aligned
from dynchamfer.core.blame import is_our_fault
from dynchamfer.core.definitions import A, define
from dynchamfer.core.inputs import Ids, Points
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.files.points import PointFile
from dynchamfer.search.nearest import MOST_BOX_DIMS
from dynchamfer.static.comparison import Comparison, for_sources
from dynchamfer.static.distance import compare
from dynchamfer.static.surface import Surface
from dynchamfer.static.thinning import thin, voxel_means
from dynchamfer.static.thresholds import SHARE_OF_DIAGONAL, box_sides

Row = dict[str, Any]
SHARES = ("f_score", "precision", "recall")
_LARGEST_COSINE_DISTANCE = 2


@dataclass(frozen=True)
class Protocol:
    """All that sets the scores. The first of the definitions gives `chamfer`."""

    definitions: list[dict[str, Any]]
    thresholds: list[float]
    strict: bool
    times: float | None
    thin: float | None
    voxel: float | None
    max_distance: float | None
    normals: bool
    surface_samples: int

    def __post_init__(self) -> None:
        for options in self.definitions:
            define(**options)
        for threshold in self.thresholds:
            if not 0 <= threshold < math.inf:
                raise ValueError(f"--threshold must be finite and not negative, not {threshold}")
        for name in ("times", "thin", "voxel", "max_distance"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                option = name.replace("_", "-")
                raise ValueError(f"--{option} must be finite and positive, not {value}")
        if self.voxel and (self.normals or self.thin):
            raise ValueError("--voxel makes new points, so it takes neither --normals nor --thin")

    @property
    def metric(self) -> str:
        """That of every measure but the Chamfer distance, which alone is ever squared."""
        name = define(**self.definitions[0]).metric
        return "euclidean" if METRICS[name].has_neighbours_of(METRICS["euclidean"]) else name


class Side(NamedTuple):
    points: Points  # Those whose distances are measured.
    rows: Ids | None  # Theirs in the file, dropped ones counted; None if they are new points.
    normals: Points | None
    surface: Surface | None
    about: Row


class Scored(NamedTuple):
    sides: list[Side]
    comparison: Comparison
    row: Row


def _prepare(source: Source, file: PointFile, protocol: Protocol, is_a: bool) -> Side:
    points, normals, surface = (
        file.points,
        file.normals,
        source.surface(file, protocol.surface_samples),
    )
    thinning = protocol.thin if is_a else None
    rows = np.delete(np.arange(len(points) + len(file.dropped)), file.dropped)
    if surface:
        if protocol.metric != "euclidean" or thinning or protocol.voxel:
            needs = (
                f"the {protocol.metric} metric" if protocol.metric != "euclidean" else "thinning"
            )
            raise ValueError(f"it is a surface, and {needs} needs points. {NO_SURFACE}")
        if not surface.area:
            raise ValueError("its faces have no area. Give --vertices")
        points = surface.cloud.points
    elif thinning:
        kept = thin(points, thinning, seed=source.options["seed"])
        points, rows, normals = points[kept], rows[kept], None if normals is None else normals[kept]
    elif protocol.voxel:
        points = voxel_means(points, protocol.voxel)
    about = {
        "points": len(points),
        "dropped": len(file.dropped),
        "triangles": len(surface.faces) if surface else 0,
        "read": len(file.points),
        "sampled": bool(surface) or file.is_sample,
        "left_out": list(file.left_out),
    }
    return Side(
        points, None if about["sampled"] or protocol.voxel else rows, normals, surface, about
    )


def _default_threshold(truth: Side, metric: Metric) -> tuple[float | None, int]:
    """And how many strays it leaves out. In many dimensions no neighbour would be within it."""
    if truth.points.shape[1] > MOST_BOX_DIMS:
        return None, 0
    if metric.unit:
        return SHARE_OF_DIAGONAL * _LARGEST_COSINE_DISTANCE, 0
    points = truth.points
    if truth.surface:  # Its corners set the box, and its samples fill the gaps between them.
        is_corner = np.bincount(truth.surface.faces.ravel(), minlength=len(truth.surface.vertices))
        points = np.vstack([truth.surface.vertices[is_corner > 0], points])
    sides, strays = box_sides(points)
    return SHARE_OF_DIAGONAL * float(np.linalg.norm(sides, 1 if metric.l1 else 2)), strays


def _chamfers(found: Comparison, sides: list[Side], protocol: Protocol) -> list[Row]:
    rows, times = [], protocol.times or 1.0
    for options in protocol.definitions:
        is_default = not (options["reduction"] or options["convention"])
        definition = for_sources(define(**options), is_default, tuple(s.surface for s in sides))
        words = str(replace(definition, factor=definition.factor * times))
        if protocol.max_distance:
            words += f", over those below {protocol.max_distance:g}"
        value = times * found.chamfer(**options, max_distance=protocol.max_distance)
        rows.append({"convention": options["convention"], "value": value, "definition": words})
    return rows


def _scores(found: Comparison, sides: list[Side], protocol: Protocol) -> Row:
    """A score's name is a key. `chamfers` and `f_scores` list all that were asked for."""
    thresholds, strays, most = list(protocol.thresholds), 0, protocol.max_distance
    if not thresholds:
        default, strays = _default_threshold(sides[-1], METRICS[protocol.metric])
        thresholds += [] if default is None else [default]
    shares = [
        {name: getattr(found, name)(each, strict=protocol.strict) for name in SHARES}
        | {"threshold": each}
        for each in thresholds
    ]
    chamfers = _chamfers(found, sides, protocol)
    row = {"chamfer": chamfers[0]["value"], "hausdorff": found.hausdorff()}
    row |= shares[0] if shares else dict.fromkeys((*SHARES, "threshold"))
    row |= {"dim": sides[A].points.shape[1]}
    for name, side in zip("ab", sides, strict=True):
        row |= {f"{key}_{name}": side.about[key] for key in ("points", "dropped")}
    for name, measure in (("accuracy", found.accuracy), ("completeness", found.completeness)):
        row[name] = measure(max_distance=most)
        row[f"{name}_median"] = measure(median=True, max_distance=most)
    row |= {"hausdorff_95": found.hausdorff(percentile=95), "strays": strays}
    if protocol.normals:
        row["normal_consistency"] = found.normal_consistency(*(side.normals for side in sides))
    for name, side, distances in zip("ab", sides, (found.a_to_b, found.b_to_a), strict=True):
        row |= {
            f"{key}_{name}": side.about[key] for key in ("triangles", "read", "sampled", "left_out")
        }
        row |= {f"beyond_{name}": int((distances >= most).sum())} if most else {}
    return row | {"definition": chamfers[0]["definition"], "chamfers": chamfers, "f_scores": shares}


def score(sources: tuple[Source, Source], protocol: Protocol, paths: tuple[Path, Path]) -> Scored:
    first = sources[0].read(paths[0], protocol.normals)
    files, sides = (first, aligned(paths, first, sources[1].read(paths[1], protocol.normals))), []
    with progress.waiting("Searching"):
        for at, (source, file) in enumerate(zip(sources, files, strict=True)):
            with _about(str(paths[at])):
                sides.append(_prepare(source, file, protocol, at == A))
            METRICS[protocol.metric].check(sides[at].points, str(paths[at]))
        with _about(f"{paths[0]} and {paths[1]}"):
            a, b = (side.surface or side.points for side in sides)
            found = cast(Comparison, compare(a, b, metric=protocol.metric))
            return Scored(sides, found, _scores(found, sides, protocol))


@contextmanager
def _about(files: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if is_our_fault(error):
            raise
        raise ValueError(f"{files}: {error}") from None
