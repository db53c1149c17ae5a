"""How far is a sliding LiDAR map from a reference scan, and where?

The first frame of a folder is the reference, and the map is the latest few of the others. Frames
are taken as they are saved. Apply your poses first if the sensor moves.
"""

from collections import deque
from pathlib import Path
from time import perf_counter
from typing import Annotated

import typer

import dynchamfer as dc
from dynchamfer.core.inputs import Ids
from dynchamfer.figures import cloud, style


def draw(tracker: dc.ExactChamfer, picture: Path) -> None:
    ids, distances = tracker.farthest(tracker.size_a)
    with style.style():
        figure, panels = style.grid(1, 1, 8, 5.5)
        label = "Distance to the reference (m)"
        cloud.draw_distances(panels[0, 0], tracker.points(ids), distances, label)
        style.save(figure, picture)


def main(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    window: Annotated[int, typer.Option(min=1, help="Frames in the map.")] = 2,
    picture: Path = Path("lidar.png"),
) -> None:
    """Follow a map of KITTI frames against the first frame."""
    frames = sorted(folder.glob("*.bin"))
    if len(frames) < 2:
        raise typer.BadParameter(f"{folder} needs at least two .bin frames")
    tracker = dc.ExactChamfer(3, reduction="mean")
    tracker.insert_b(dc.read_points(frames[0], width=4))
    in_map: deque[Ids] = deque()
    for frame in frames[1:]:
        points, started = dc.read_points(frame, width=4), perf_counter()
        in_map.append(tracker.insert_a(points))
        if len(in_map) > window:
            tracker.delete_a(in_map.popleft())
        value, milliseconds = tracker.value(), 1e3 * (perf_counter() - started)
        (worst,), (distance,) = tracker.farthest(1)
        print(
            f"{frame.name}: {tracker.size_a:,} points, mean {value:.4f} m, {milliseconds:.0f} ms;"
            f" farthest {distance:.2f} m, at {tracker.points(worst).round(1)}"
        )
    draw(tracker, picture)


if __name__ == "__main__":
    typer.run(main)
