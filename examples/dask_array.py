"""The Chamfer distance from a Dask array, larger than a worker's memory, to an `Index`.

The index goes to each worker once. The array's chunks are made, measured and dropped one by one,
and only a number comes back from each. `dask.array.from_zarr` would serve as well as random points.
"""

import dask.array as da
import numpy as np
import typer
from distributed import Client

import dynchamfer as dc

_CHUNK_ROWS = 1_000_000


def distance(client: Client, points: da.Array, index: dc.Index) -> float:
    """The sum of the distances from the rows of `points`, whose chunks hold whole rows."""
    shared = client.scatter([index], broadcast=True)[0]
    totals = points.map_blocks(
        lambda chunk, target: np.array([dc.chamfer_distance(chunk, target)]),
        shared,
        drop_axis=1,
        chunks=(1,),
        meta=np.empty(0),
    )
    return float(client.compute(totals.sum()).result())


def main(rows: int = 200_000_000, workers: int = 2, megabytes: int = 1000) -> None:
    """Measure ROWS random points on WORKERS that may each use so many MEGABYTES."""
    points = da.random.default_rng(0).random((rows, 3), np.float32, chunks=(_CHUNK_ROWS, 3))
    index = dc.Index(np.random.default_rng(1).random((100_000, 3), np.float32))
    with Client(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=megabytes * 10**6,
        dashboard_address=None,
    ) as client:
        mean = distance(client, points, index) / rows
    print(f"{points.nbytes / 1e6:,.0f} MB of points, {megabytes:,} MB a worker: mean {mean:.6f}")


if __name__ == "__main__":
    typer.run(main)
