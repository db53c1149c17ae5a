"""The files of `dynchamfer track`: the fixed set, and the stream's frames."""

from pathlib import Path

from dynchamfer.cli.sources import NO_SURFACE, Source, aligned, left_out
from dynchamfer.core.inputs import Points
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.files.points import PointFile
from dynchamfer.static.surface import Surface


class FrameReader:
    """Reads A and then the frames, and notes what there is to say about them."""

    def __init__(self, a: Source, b: Source, paths: list[Path], metric: Metric) -> None:
        self._source, self._paths, self._metric = b, paths, metric
        self._dropped: dict[Path, int] = {}
        self._left_out: dict[str, None] = {}
        self._waiting: dict[int, Points] = {}
        self.samples: dict[Path, int] = {}  # For each file that is a mesh.
        self._first, self._file = a.path, a.read()
        self.surface = a.surface(self._file)
        self.fixed = self._points(a.path, self._file, self.surface)

    def _points(self, path: Path, file: PointFile, surface: Surface | None) -> Points:
        if surface and not (surface.area and self._metric.has_neighbours_of(METRICS["euclidean"])):
            raise ValueError(
                f"{path}: a surface needs an area and a Euclidean metric. {NO_SURFACE}"
            )
        points = surface.cloud.points if surface else file.points
        self._metric.check(points, str(path))
        self._dropped[path] = len(file.dropped)
        self._left_out |= dict.fromkeys(file.left_out)
        self.samples |= {path: len(points)} if surface or file.is_sample else {}
        return points

    def frame(self, index: int) -> Points:
        path = self._paths[index]
        file = aligned((self._first, path), self._file, self._source.read(path))
        return self._points(path, file, self._source.surface(file))

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> Points:
        """A frame is read as its turn comes, and kept only until the other direction takes it."""
        if index in self._waiting:
            return self._waiting.pop(index)
        return self._waiting.setdefault(index, self.frame(index))

    def notes(self) -> list[str]:
        notes, frames = [], [self.samples[path] for path in self._paths if path in self.samples]
        if self.surface:
            triangles = len(self.surface.faces)
            notes.append(
                f"A is a surface of {triangles:,} triangles, with {len(self.fixed):,} samples"
            )
        if frames:
            notes.append(f"Each mesh in B stands as {frames[0]:,} samples of its surface")
        if dropped := sum(self._dropped.values()):
            notes.append(f'{dropped:,} "no return" rows were dropped')
        if self._left_out:
            notes.append(f"Left out: the {left_out(self._left_out)}")
        return notes
