"""`dynchamfer score`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dynchamfer.cli import progress
from dynchamfer.cli.sources import Source, aligned, check_no_surface, left_out
from dynchamfer.cli.workers import workers
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.files.points import PointFile, point_files, read_clouds
from dynchamfer.static.scores import generative_scores, score_definition

_Clouds = list[tuple[Path, PointFile]]


def _read(source: Source, metric: Metric) -> _Clouds:
    paths = point_files(source.path) if source.path.is_dir() else [source.path]
    found = []
    for path in tqdm(paths, "Reading", unit=" files", leave=False, delay=1, disable=None):
        clouds = read_clouds(path, **source.options)
        for number, cloud in enumerate(clouds):
            check_no_surface(path, cloud)
            metric.check(cloud.points, f"{path}[{number}]" if len(clouds) > 1 else str(path))
            found.append((path, cloud))
    if len(found) == 1:
        raise ValueError(
            f"{source.path}: it has one cloud, and scores need a folder or a stack of them"
        )
    return found


def run(made: Source, real: Source, options: dict[str, Any], as_json: bool, scheduler: str) -> None:
    definition = score_definition(**options)
    with workers(1, scheduler), progress.compiling():
        sets = [_read(source, METRICS[definition.metric]) for source in (made, real)]
        first_path, first = sets[0][0]
        generated, reference = (
            [aligned((first_path, path), first, cloud).points for path, cloud in clouds]
            for clouds in sets
        )
        scores = generative_scores(generated, reference, **options)
    files = [cloud for clouds in sets for _, cloud in clouds]
    dropped, ignored = (
        sum(len(each.dropped) for each in files),
        [name for each in files for name in each.left_out],
    )
    if as_json:
        about = {
            "generated": str(made.path),
            "reference": str(real.path),
            "definition": str(definition),
        }
        counts = {"generated_clouds": len(generated), "reference_clouds": len(reference)}
        print(
            json.dumps(
                about
                | asdict(scores)
                | counts
                | {"dropped": dropped, "left_out": list(dict.fromkeys(ignored))},
                indent=2,
            )
        )
        return
    for name, source, clouds in (("Generated", made, generated), ("Reference", real, reference)):
        least, most = min(map(len, clouds)), max(map(len, clouds))
        sizes = f"{least:,}" + f" to {most:,}" * (most > least)
        held = f"{len(clouds):,} clouds of {sizes} points, {clouds[0].shape[1]}-d"
        print(f"{name:<10} {source.path}: {held}")
    print(f"{'Chamfer':<10} {definition}")
    print(f"{'MMD':<10} {scores.mmd:<16.10g} mean over the references")
    print(f"{'Coverage':<10} {scores.coverage:<16.6g} share of references that are a nearest one")
    print(f"{'1-NNA':<10} {scores.one_nna:<16.6g} share of clouds nearest to their own set")
    if dropped:
        print(f'{dropped:,} "no return" rows were dropped')
    if ignored:
        print(f"Left out: the {left_out(ignored)}")
