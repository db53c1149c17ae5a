"""The commands and their options. Their work is imported late, so that `--help` is quick."""

import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, show_default=False, **settings)


_CONVENTIONS = "pytorch3d, kaolin, chamferdist, pcu, open3d, pdal, cd-l1 or cd-l2"
Convention = Annotated[str | None, _option(f"Another library's definition: {_CONVENTIONS}.")]
Metric = Annotated[
    str | None, _option("euclidean (the default), sqeuclidean, cityblock or cosine.")
]
Symmetric = Annotated[bool, _option("Add the direction from B to A.", "--symmetric")]
Reduction = Annotated[
    str | None, _option("sum or mean; by default the sum, or for a surface the mean.")
]
Columns = Annotated[list[str] | None, _option("A table's coordinates: x,y,z or 0-2 or 1- or all.")]
Key = Annotated[list[str] | None, _option("The array in an npz, HDF5 or pt file; a Parquet list.")]
Index = Annotated[list[int] | None, _option("The cloud in a stack of clouds, from 0.")]
Width = Annotated[list[int] | None, _option("The float32 values of a point in a .bin file.")]
Decimal = Annotated[list[str] | None, _option("A table's decimal mark: . or ,")]
Header = Annotated[
    bool | None,
    _option("Whether a first row of numbers names the columns.", "--header/--no-header"),
]
Sample = Annotated[
    int | None,
    _option("Take so many points from a mesh's faces, and not its surface.", "--sample-mesh"),
]
Vertices = Annotated[bool, _option("Take a mesh's vertices, and not its surface.", "--vertices")]
Seed = Annotated[int | None, _option("For all random draws; 0 by default.", min=0)]
Plot = Annotated[Path | None, _option("Write a picture: .png, .pdf or .svg.")]

_TWICE = (
    "Give --columns, --key, --index, --width or --decimal twice to read each input its own way."
)


def _definition(
    convention: str | None, metric: str | None, symmetric: bool, reduction: str | None
) -> dict[str, Any]:
    return {
        "metric": metric,
        "symmetric": symmetric or None,
        "reduction": reduction,
        "convention": convention,
    }


def _reading(header: bool | None, sample: int | None, vertices: bool, seed: int | None) -> Any:
    if vertices and sample is not None:
        raise ValueError("give --vertices or --sample-mesh, not both")
    return {"header": header, "sample": sample, "faces": not vertices, "seed": seed}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("dynchamfer"))
        raise typer.Exit


@app.callback()
def overview(
    _: Annotated[bool, _option("Show the version.", "--version", callback=_show_version)] = False,
) -> None:
    """Chamfer distance between point clouds or sets of embeddings."""


@app.command(epilog=_TWICE)
def distance(
    a: Annotated[Path, typer.Argument(metavar="A", help="A file or a folder: the prediction.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The same kind: the ground truth.")],
    convention: Annotated[
        list[str] | None, _option(f"Another library's definition, or several: {_CONVENTIONS}.")
    ] = None,
    metric: Metric = None,
    symmetric: Symmetric = False,
    reduction: Reduction = None,
    threshold: Annotated[
        list[float] | None,
        _option("For the F-score; by default 1% of B's box diagonal. May be repeated."),
    ] = None,
    strict: Annotated[
        bool, _option("A point at the threshold is not within it.", "--strict")
    ] = False,
    thin: Annotated[float | None, _option("Thin A until no two points are within this.")] = None,
    voxel: Annotated[float | None, _option("Reduce both to means in cubes of this side.")] = None,
    max_distance: Annotated[
        float | None, _option("Sums, means and medians take only the distances below this.")
    ] = None,
    normals: Annotated[bool, _option("Add the normal consistency.", "--normals")] = False,
    times: Annotated[float | None, _option("Multiply each Chamfer distance by this.")] = None,
    surface_samples: Annotated[
        int, _option("Points to draw from a surface; 100,000 by default.", min=1)
    ] = 100_000,
    jobs: Annotated[int, _option("Processes for a folder's pairs; 1 by default.", min=1)] = 1,
    scheduler: Annotated[str, _option("A Dask scheduler's address, for those.")] = "",
    as_json: Annotated[bool, _option("Print JSON.", "--json")] = False,
    csv: Annotated[
        Path | None, _option("Write the results as a table, a row for each pair.")
    ] = None,
    per_point: Annotated[
        list[Path] | None,
        _option("Write each point's distance: a .csv; or .ply, .las or .laz for A, and then B."),
    ] = None,
    plot: Plot = None,
    columns: Columns = None,
    key: Key = None,
    index: Index = None,
    width: Width = None,
    decimal: Decimal = None,
    header: Header = None,
    sample: Sample = None,
    vertices: Vertices = False,
    seed: Seed = None,
) -> None:
    """Chamfer, Hausdorff, F-score, accuracy and completeness. Folders are paired by file name."""
    from dynchamfer.cli import distance, scoring, sources

    each = {"columns": columns, "key": key, "index": index, "width": width, "decimal": decimal}
    inputs = sources.both(a, b, each, _reading(header, sample, vertices, seed))
    conventions: list[Any] = list(dict.fromkeys(convention or [])) or [None]
    protocol = scoring.Protocol(
        definitions=[_definition(each, metric, symmetric, reduction) for each in conventions],
        thresholds=list(dict.fromkeys(threshold or [])),
        strict=strict,
        times=times,
        thin=thin,
        voxel=voxel,
        max_distance=max_distance,
        normals=normals,
        surface_samples=surface_samples,
    )
    wanted = distance.Outputs(as_json, csv, per_point or [], plot)
    distance.run(inputs, protocol, wanted, jobs, scheduler)


@app.command(epilog=_TWICE)
def track(
    a: Annotated[Path, typer.Argument(metavar="A", help="The file of the fixed set.")],
    stream: Annotated[
        Path, typer.Argument(metavar="STREAM", help="A file, or a folder of frames.")
    ],
    window: Annotated[int, _option("B is so many of the latest points, or frames.", min=1)],
    every: Annotated[
        int | None, _option("Steps between readings; by default each frame, or 200 in all.", min=1)
    ] = None,
    exact: Annotated[
        bool, _option("Keep the exact value even where an estimate costs less.", "--exact")
    ] = False,
    baselines: Annotated[
        bool, _option("Run the other methods too, and compare.", "--baselines")
    ] = False,
    band: Annotated[
        bool,
        _option(
            "Read from the window to A, and mark readings that chance does not explain.", "--band"
        ),
    ] = False,
    false_alarms: Annotated[
        float | None,
        _option("With --band, the share of drift-free runs that alarm; 0.05 by default."),
    ] = None,
    samples: Annotated[
        int | None, _option("Estimate, with so many oracle calls; 200 by default.", min=2)
    ] = None,
    oracle: Annotated[
        str | None, _option("Estimate, with the oracle exact, faiss-flat, faiss-ivf or faiss-hnsw.")
    ] = None,
    convention: Convention = None,
    metric: Metric = None,
    symmetric: Symmetric = False,
    reduction: Reduction = None,
    csv: Annotated[
        Path | None, _option("Write the readings here, and not to standard output.")
    ] = None,
    plot: Plot = None,
    columns: Columns = None,
    key: Key = None,
    index: Index = None,
    width: Width = None,
    decimal: Decimal = None,
    header: Header = None,
    sample: Sample = None,
    vertices: Vertices = False,
    seed: Seed = None,
) -> None:
    """Follow the distances, both ways, between A and a window that slides over STREAM."""
    from dynchamfer.cli import sources, track

    each = {"columns": columns, "key": key, "index": index, "width": width, "decimal": decimal}
    inputs = sources.both(a, stream, each, _reading(header, sample, vertices, seed))
    definition = _definition(convention, metric, symmetric, reduction)
    plan = track.Plan(window, every, exact, baselines, samples, oracle, seed)
    if band:
        from dynchamfer.cli.band import run

        run(*inputs, definition, plan, 0.05 if false_alarms is None else false_alarms, csv, plot)
    elif false_alarms is not None:
        raise typer.BadParameter("--false-alarms needs --band")
    else:
        track.run(*inputs, definition, plan, csv, plot)


@app.command(epilog=_TWICE.replace(" --index,", ""))
def score(
    generated: Annotated[
        Path,
        typer.Argument(metavar="GENERATED", help="A folder of clouds, or a stack in one file."),
    ],
    reference: Annotated[
        Path, typer.Argument(metavar="REFERENCE", help="Likewise: the real clouds.")
    ],
    convention: Convention = None,
    metric: Annotated[
        str | None, _option("sqeuclidean (the default), euclidean, cityblock or cosine.")
    ] = None,
    symmetric: Annotated[
        bool | None, _option("Both directions (the default), or one.", "--symmetric/--directed")
    ] = None,
    reduction: Annotated[str | None, _option("mean (the default) or sum.")] = None,
    as_json: Annotated[bool, _option("Print JSON.", "--json")] = False,
    scheduler: Annotated[str, _option("The address of a Dask scheduler to run on.")] = "",
    columns: Columns = None,
    key: Key = None,
    width: Width = None,
    decimal: Decimal = None,
    header: Header = None,
    sample: Sample = None,
    vertices: Vertices = False,
    seed: Seed = None,
) -> None:
    """MMD, coverage and 1-NNA of generated clouds, by pytorch3d's Chamfer distance by default."""
    from dynchamfer.cli import score, sources

    each = {"columns": columns, "key": key, "width": width, "decimal": decimal}
    shared = _reading(header, sample, vertices, seed)
    definition = _definition(convention, metric, False, reduction) | {"symmetric": symmetric}
    score.run(*sources.both(generated, reference, each, shared), definition, as_json, scheduler)


def main() -> None:
    """Any error is one line. The status is 2 for a wrong command line, and otherwise 1."""
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="dynchamfer", standalone_mode=False))
    except OSError as error:
        message, status = f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
    except (ValueError, MemoryError, ModuleNotFoundError) as error:
        message, status = str(error) or "out of memory", 1
    except typer.TyperException as error:
        message, status = error.format_message(), 2
    print("dynchamfer:", *message.split("\n"), file=sys.stderr)
    sys.exit(status)
