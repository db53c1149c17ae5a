import gzip
import hashlib
import json
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import h5py
import numpy as np
import pytest

import datasets
from datasets import fashion_mnist, shapes, sources
from datasets.sources import Unavailable


def write_pack(path, clouds):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file["data"] = clouds


@pytest.mark.parametrize("name", [*datasets.PAPER_SETS, "kitti", "bunny"])
def test_a_missing_set_says_how_to_get_it(name, tmp_path, monkeypatch):
    monkeypatch.setattr(fashion_mnist, "DEBIAN_FOLDER", tmp_path)
    with pytest.raises(Unavailable, match=r"(?i)put .* DATA"):
        datasets.load(name, (tmp_path,))


def test_other_files_under_the_papers_names_are_labelled_as_stand_ins(rng, tmp_path):
    np.save(tmp_path / "federalist_84.npy", rng.random((1880, 300)))
    np.save(tmp_path / "federalist_85.npy", rng.random((1178, 300)))
    for name in ("train", "t10k"):
        content = gzip.compress(struct.pack(">4i", 2051, 2, 2, 2) + bytes(range(248, 256)))
        (tmp_path / f"{name}-images-idx3-ubyte.gz").write_bytes(content)
    for name in ("base", "query"):
        (tmp_path / f"sift_{name}.fvecs").write_bytes(struct.pack("<i2f", 2, 1, 2))
    write_pack(tmp_path / "shapenetpart" / "test0.h5", rng.random((2, 9, 3)))
    pairs = {name: datasets.load(name, (tmp_path,)) for name in datasets.PAPER_SETS}
    assert all("stand-in" in pair.label for pair in pairs.values())
    assert pairs["fashion-mnist"].a[1].tolist() == [252, 253, 254, 255]
    assert pairs["text"].provenance["b_shape"] == "1178x300"


def test_a_broken_file_is_reported(tmp_path):
    (tmp_path / "federalist_84.npy").write_text("<html>")
    with pytest.raises(Unavailable, match="could not be read"):
        datasets.load("text", (tmp_path,))


def test_a_download_is_checked(tmp_path, monkeypatch):
    monkeypatch.delenv("DYNCHAMFER_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    (tmp_path / "file").write_bytes(b"points")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{host.server_port}/file"
        with pytest.raises(Unavailable, match=r"(?s)failed.*Ask us"):
            sources.download(url, "0" * 64, "Ask us.")
        assert not (tmp_path / "cache" / "file").exists()
        sources.download(url, hashlib.sha256(b"points").hexdigest(), "")
        host.shutdown()
    assert (tmp_path / "cache" / "file").read_bytes() == b"points"


def test_callers_that_start_together_download_once(tmp_path, monkeypatch):
    monkeypatch.delenv("DYNCHAMFER_OFFLINE")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    fetched = []

    def fetch(url, target, _):
        fetched.append(url)
        time.sleep(0.1)
        Path(target).write_bytes(b"points")

    monkeypatch.setattr("pooch.core.choose_downloader", lambda *_, **__: fetch)
    with ThreadPoolExecutor(4) as pool:
        files = pool.map(partial(sources.download, "mock://host/file", None), [""] * 4)
    assert [Path(file).read_bytes() for file in files] == [b"points"] * 4
    assert len(fetched) == 1


def test_shapenetcore_is_not_taken_for_shapenetpart(rng, tmp_path):
    write_pack(tmp_path / "shapenetcorev2_hdf5_2048" / "test0.h5", rng.random((2, 5, 3)))
    with pytest.raises(Unavailable):
        datasets.load("shapenet", (tmp_path,))
    write_pack(tmp_path / "shapenetpart_hdf5_2048" / "test0.h5", rng.random((2, 9, 3)))
    assert len(datasets.load("shapenet", (tmp_path,)).a) == 9


def test_validation_is_carved_from_train_and_shapes_fill_the_unit_box(rng, tmp_path):
    for split, count in (("train", 20), ("test", 5)):
        write_pack(tmp_path / "modelnet40" / f"{split}0.h5", 7 * rng.random((count, 30, 3)))
    splits = shapes.load("modelnet40", (tmp_path,), 16)
    assert splits.label == "ModelNet40 (subset)"
    assert [part.shape[:2] for part in splits[1:]] == [(18, 16), (2, 16), (5, 16)]
    everything = np.concatenate(splits[1:])
    assert len(np.unique(everything, axis=0)) == 25
    np.testing.assert_allclose(np.ptp(everything, axis=1).max(axis=1), 1, 1e-6)


@pytest.mark.parametrize(
    ("scale", "last"), [("box", [0.5, 0.375]), ("diagonal", [0.4, 0.3]), ("sphere", [0.8, 0.6])]
)
def test_each_scale_centres_and_resizes_a_shape(tmp_path, scale, last):
    for split in ("train", "test"):
        shape = [[1, 1, 9], [1, 1, 9], [5, 4, 9]]
        write_pack(tmp_path / "modelnet40" / f"{split}0.h5", np.float32([shape, shape]))
    found = shapes.load("modelnet40", (tmp_path,), 3, scale).test[0, -1]
    assert found.tolist() == pytest.approx([*last, 0])


@pytest.mark.parametrize(
    ("count", "label"),
    [(12_311, "ModelNet40"), (12_300, "ModelNet40 (all but 8)"), (12_000, "ModelNet40 (subset)")],
)
def test_a_label_says_how_much_of_a_collection_is_there(rng, tmp_path, count, label):
    for split, size in (("train", count - 9), ("test", 9)):
        write_pack(tmp_path / "modelnet40" / f"{split}0.h5", rng.random((size, 2, 3)))
    splits = shapes.load("modelnet40", (tmp_path,), 2)
    assert splits.label == label
    assert shapes.thinned(splits, 9).label == "ModelNet40 (subset)"


@pytest.mark.parametrize(("points", "patch"), [(128, 16), (100, 25), (7, 7)])
def test_patches_keep_each_shapes_points_and_gather_neighbours(rng, points, patch):
    steps = np.float32([rng.permutation(points) for _ in range(3)])
    lines = steps[..., None] * np.eye(3, dtype=np.float32)[:, None]
    found = shapes.in_patches(shapes.Splits("", lines, lines, lines)).test
    patches = np.sort(found.reshape(3, -1, patch, 3), axis=2)
    np.testing.assert_array_equal(patches.reshape(lines.shape), np.sort(lines, axis=1))


@pytest.mark.parametrize(("file", "columns"), [("points/{}.pts", 3), ("{}.txt", 7)])
def test_the_original_shapenetpart_folders(rng, tmp_path, file, columns):
    (tmp_path / "train_test_split").mkdir()
    (tmp_path / "0269" / "points").mkdir(parents=True)
    for split, size in (("train", 5), ("val", 20), ("test", 50)):
        listing = tmp_path / "train_test_split" / f"shuffled_{split}_file_list.json"
        listing.write_text(json.dumps([f"shape_data/0269/{split}"]))
        np.savetxt(tmp_path / "0269" / file.format(split), rng.random((size, columns)))
    splits = shapes.load("shapenetpart", (tmp_path,), 20)
    assert [part.shape for part in splits[1:]] == [(1, 20, 3)] * 3
    assert [len(np.unique(part[0], axis=0)) for part in splits[1:]] == [5, 20, 20]
