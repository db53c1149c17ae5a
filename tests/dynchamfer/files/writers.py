"""Every format and variant, as other libraries write it. Each writer takes a path and a mesh."""

import gzip
from functools import partial

import h5py
import laspy
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import trimesh
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud


def random_mesh(rng, size):
    """Sixteenths, which every format holds exactly. Triangles first name the vertices in order."""
    points = (2 * rng.choice(3200, (3 * size, 3), replace=False) - 3199) / 16
    more = [rng.choice(3 * size, 3, replace=False) for _ in range(size)]
    return points.astype(np.float32), np.vstack([np.arange(3 * size).reshape(-1, 3), more])


def _beside(points, *extra):
    return np.column_stack([points, *(np.resize(each, len(points)) for each in extra)])


def _records(points, kind="f4"):
    fields = [("red", "u1"), ("z", kind), ("x", kind), ("y", kind), ("quality", "f4")]
    records = np.ones(len(points), fields)
    records["x"], records["y"], records["z"] = points.T
    return records


def _frame(points):
    frame = pd.DataFrame(_records(points, "f8"))
    return frame.assign(note=np.resize(['a "b"', "two\nlines", "é, 1;2"], len(points)))


def _hdf5(path, points, _, stack=False, **settings):
    with h5py.File(path, "w", libver=settings.pop("libver", None)) as file:
        file.create_dataset("scan/data", data=points[None] if stack else points, **settings)
        file["label"] = [[1]]


def _virtual(path, points, _):
    layout = h5py.VirtualLayout(points.shape, points.dtype)
    layout[:] = h5py.VirtualSource(".", "flat", (points.size,))
    with h5py.File(path, "w") as file:
        file["flat"] = points.ravel()
        file.create_virtual_dataset("points", layout)


def _tensor(path, points, _, wrap=lambda tensor: tensor, **settings):
    import torch

    torch.save(wrap(torch.tensor(points)), path, **settings)


def _vectors(path, points, _, kind):
    table = {"id": np.arange(len(points)), "vector": pa.array(points.tolist(), kind)}
    pq.write_table(pa.table(table), path, row_group_size=16)


def _las(path, points, _, point_format):
    data = laspy.create(point_format=point_format)
    if point_format in (1, 8):
        data.add_extra_dim(laspy.ExtraBytesParams("height", "f4"))
    data.header.scales, data.header.offsets = [1 / 16] * 3, [100, -50, 0]
    data.x, data.y, data.z = points.T
    data.write(path)


def _pcd(path, points, _, encoding, kind):
    records = _records(points, kind)
    names = records.dtype.names
    types = [records.dtype[name] for name in names]
    PointCloud.from_points([records[name] for name in names], names, types).save(path, encoding)


def _plyfile(path, points, triangles, kind="f4", faces_first=False, **settings):
    faces = np.zeros(len(triangles), [("flag", "u1"), ("uv", "O"), ("vertex_indices", "i4", 3)])
    faces["vertex_indices"] = triangles
    faces["uv"] = [np.ones(at % 3, "f4") for at in range(len(faces))]
    elements = [
        PlyElement.describe(_records(points, kind), "vertex"),
        PlyElement.describe(faces, "face", val_types={"uv": "f4"}),
    ]
    PlyData(elements[::-1] if faces_first else elements, **settings).write(path)


def _trimesh(path, points, triangles, **settings):
    trimesh.Trimesh(points, triangles, process=False).export(path, **settings)


def _scene(path, points, triangles):
    """The mesh is stored at half its size and off its place, and two nodes put that right."""
    scene = trimesh.Scene()
    scene.graph.update("parent", matrix=trimesh.transformations.translation_matrix([1, 2, 3]))
    mesh = trimesh.Trimesh((points - [1, 2, 3]) / 2, triangles, process=False)
    scene.add_geometry(mesh, parent_node_name="parent", transform=np.diag([2.0, 2, 2, 1]))
    if path.suffix == ".glb":
        scene.export(path)
    else:
        path.write_bytes(trimesh.exchange.gltf.export_gltf(scene, embed_buffers=True)["model.gltf"])


def _gzipped(path, points, triangles, write):
    write(path.with_suffix(""), points, triangles)
    path.write_bytes(gzip.compress(path.with_suffix("").read_bytes(), mtime=0))


MESHES = {
    "binary.PLY": partial(_trimesh, file_type="ply"),
    "ascii.ply": partial(_trimesh, encoding="ascii"),
    "little.ply": partial(_plyfile, byte_order="<"),
    "big.ply": partial(_plyfile, kind="f8", byte_order=">", faces_first=True),
    "text.ply": partial(_plyfile, text=True, faces_first=True),
    "a.ply.gz": partial(_gzipped, write=_trimesh),
    "a.obj": _trimesh,
    "normals.obj": partial(_trimesh, include_normals=True),
    "a.off": _trimesh,
    "binary.stl": _trimesh,
    "ascii.stl": partial(_trimesh, file_type="stl_ascii"),
    "a.glb": _trimesh,
    "scene.glb": _scene,
    "scene.gltf": _scene,
}
WRITERS = {
    **MESHES,
    "a.npy": lambda path, points, _: np.save(path, points),
    "fortran.npy": lambda path, points, _: np.save(path, np.asfortranarray(points, ">f8")),
    "records.npy": lambda path, points, _: np.save(path, _records(points)),
    "a.npz": lambda path, points, _: np.savez_compressed(path, cloud=points, labels=np.arange(8)),
    "a.h5": partial(_hdf5, stack=True),
    "packed.hdf5": partial(_hdf5, chunks=(2, 3), compression="gzip"),
    "latest.h5": partial(_hdf5, chunks=(2, 3), libver="latest"),
    "records.h5": lambda path, points, _: _hdf5(path, _records(points), _),
    "virtual.h5": _virtual,
    "a.pt": partial(_tensor, wrap=lambda tensor: tensor.requires_grad_()),
    "dict.pt": partial(_tensor, wrap=lambda tensor: {"step": 3, "points": tensor.double()}),
    "columns.parquet": lambda path, points, _: _frame(points).to_parquet(path, index=True),
    "lists.parquet": partial(_vectors, kind=pa.list_(pa.float64())),
    "fixed.parquet": partial(_vectors, kind=pa.list_(pa.float32(), 3)),
    "a.fvecs": lambda path, points, _: np.insert(points.view("<i4"), 0, 3, axis=1).tofile(path),
    "a.bin": lambda path, points, _: _beside(points, [0, 0.5, 1]).astype("f4").tofile(path),
    "a.pcd.bin": lambda path, points, _: _beside(points, 200, range(32)).astype("f4").tofile(path),
    "a.csv": lambda path, points, _: _frame(points).to_csv(path),
    "commas.csv": lambda path, points, _: _frame(points).to_csv(path, sep=";", decimal=","),
    "a.tsv.gz": lambda path, points, _: _frame(points).to_csv(path, sep="\t"),
    "a.txt": lambda path, points, _: np.savetxt(path, points, header="x y z"),
    "a.xyzrgb": lambda path, points, _: np.savetxt(path, _beside(points, 9, 8, 7), "%12.4f"),
    "a.pts": lambda path, p, _: np.savetxt(path, _beside(p, -5), header=f"{len(p)}", comments=""),
    "a.xyz.gz": lambda path, points, _: np.savetxt(path, points),
    "cloud.ply": lambda path, points, _: trimesh.PointCloud(points).export(path),
    "cloud.glb": lambda path, points, _: trimesh.PointCloud(points).export(path),
    "ascii.pcd": partial(_pcd, encoding=Encoding.ASCII, kind="f4"),
    "binary.pcd": partial(_pcd, encoding=Encoding.BINARY, kind="f4"),
    "double.pcd": partial(_pcd, encoding=Encoding.BINARY, kind="f8"),
    "packed.pcd": partial(_pcd, encoding=Encoding.BINARY_COMPRESSED, kind="f8"),
    **{f"{at}.las": partial(_las, point_format=at) for at in (0, 1, 3, 6)},
    **{f"{at}.laz": partial(_las, point_format=at) for at in (0, 1, 3, 6, 8, 10)},
}
