"""Scanner formats: PCD, LAS and LAZ."""

import io
import re
from pathlib import Path

import numpy as np

from dynchamfer.files.options import Options, Rows, check_claim, check_size

_LAS_CHUNK = 1_000_000
_LZF_MOST_GAIN = 100  # It turns 3 bytes into at most 264.


def read_pcd(path: Path, options: Options) -> Rows:
    from pypcd4 import MetaData, PointCloud

    content = path.read_bytes()
    end = re.search(rb"^DATA[ \t]+\w+[ \t]*\r?\n", content, re.M)
    if end is None:
        raise ValueError("it has no PCD header that ends in a DATA line")
    # pypcd4 refuses version lines before 0.7, whose files it reads well.
    header, body = re.sub(rb"(?m)^VERSION.*\n", b"", content[: end.end()]), content[end.end() :]
    about = MetaData.parse_header(
        [line.strip() for line in header.decode("utf-8-sig").splitlines()]
    )
    if not {"x", "y", "z"} <= set(about.fields):
        raise ValueError(f"its fields are {' '.join(about.fields)}, without x, y and z")
    if about.data == "ascii":
        check_claim(about.points, body.count(b"\n") + 1)
        records = np.loadtxt(io.BytesIO(body), about.build_dtype(), ndmin=1)
    else:
        most_bytes = len(body) * (1 if about.data == "binary" else _LZF_MOST_GAIN)
        check_claim(about.points, most_bytes // about.build_dtype().itemsize)
        if about.data != "binary":
            packed, unpacked = np.frombuffer(body, "<u4", 2).tolist()
            check_claim(packed, len(body) - 8, "compressed bytes")
            if unpacked != about.points * about.build_dtype().itemsize:
                raise ValueError(f"its header claims {about.points:,} points, unlike its data")
        records = PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(header + body))).pc_data
    if len(records) != about.points:
        raise ValueError(f"its header claims {about.points:,} points, and it has {len(records):,}")
    return Rows(np.stack([records[axis] for axis in "xyz"], axis=1), is_scan=True)


def read_las(path: Path, options: Options) -> Rows:
    import laspy
    import lazrs

    with laspy.open(path) as file:
        header, chunks = file.header, [np.empty((0, 3))]
        if not header.are_points_compressed:
            room = path.stat().st_size - header.offset_to_point_data
            check_claim(header.point_count, room // header.point_format.size)
        check_size(3 * header.point_count)
        try:
            for chunk in file.chunk_iterator(_LAS_CHUNK):
                chunks.append(np.stack([chunk.x, chunk.y, chunk.z], axis=1))
        except lazrs.LazrsError:
            check_claim(header.point_count, 0)
    return Rows(np.concatenate(chunks))
