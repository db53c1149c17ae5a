"""LAS and LAZ scans. laspy and lazrs trust every count in a file, so those are checked first."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from dynchamfer.core.inputs import Floats
from dynchamfer.files.content import check_claim, check_size
from dynchamfer.files.options import Options, Rows

_BATCH_BYTES = 1 << 25
_COUNTS_AT, _RECORD_HEADER = 94, 54
_MOST_PARALLEL_CHUNK = 1 << 27  # Bytes. The parallel decoder sets a whole chunk's aside.
_CHUNKED, _LAYERED = 2, 3
_ITEMS_AT = 32
# LASzip's kinds of item: the bytes and the layers of each. Extra bytes have a layer each.
_ITEMS = {
    6: (20, 0),
    7: (8, 0),
    8: (6, 0),
    9: (29, 0),
    10: (30, 9),
    11: (6, 1),
    12: (8, 2),
    13: (29, 1),
}
_EXTRA_BYTES, _LAYERED_EXTRA_BYTES = 0, 14


def _unpack(file: BinaryIO, at: int, form: str, size: int) -> tuple[int, ...]:
    if not 0 <= at <= size - struct.calcsize(form):
        raise ValueError("it is cut short, or its header is damaged")
    file.seek(at)
    return struct.unpack(form, file.read(struct.calcsize(form)))


def _layer_count(record: bytes, point_size: int) -> int:
    """From LASzip's own record, whose items must add up to a point."""
    count = int.from_bytes(record[_ITEMS_AT : _ITEMS_AT + 2], "little")
    listed = record[_ITEMS_AT + 2 :][: 6 * count]
    items = list(struct.iter_unpack("<HHH", listed)) if len(listed) == 6 * count else []
    layers = 0
    for kind, size, _ in items:
        extra = {_EXTRA_BYTES: (size, 0), _LAYERED_EXTRA_BYTES: (size, size)}
        expected, own = (_ITEMS | extra).get(kind, (0, 0))
        point_size, layers = point_size - size, layers + own
        if not 0 < size == expected:
            raise ValueError("its LASzip header is damaged")
    if point_size:
        raise ValueError("its LASzip header is damaged")
    return layers


def _largest_chunk(file: BinaryIO, header: Any, size: int) -> int:
    """Check a LAZ file's chunks. Gives the most points that one claims."""
    import lazrs

    record = b"".join(vlr.record_data for vlr in header.vlrs.get("LasZipVlr")[:1])
    point_size, start = header.point_format.size, header.offset_to_point_data
    layers = _layer_count(record, point_size)
    if int.from_bytes(record[:2], "little") not in (_CHUNKED, _LAYERED):
        raise ValueError("it is damaged, or is from LASzip 1, with no chunks: compress it again")
    (table_at,) = _unpack(file, start, "<q", size)
    if table_at == -1:  # A writer that cannot seek puts this at the end.
        (table_at,) = _unpack(file, size - 8, "<q", size)
    check_claim(_unpack(file, table_at, "<II", size)[1], size // point_size, "chunks")
    file.seek(start)
    chunks, at = lazrs.read_chunk_table(file, lazrs.LazVlr(record)), start + 8
    check_claim(header.point_count, sum(points for points, _ in chunks))
    check_claim(sum(length for _, length in chunks), table_at - at, "bytes of chunks")
    for _, length in chunks:
        if layers and length:  # A raw point, the count of points, and each layer's length.
            lengths = _unpack(file, at + point_size + 4, f"<{layers}I", size)
            if point_size + 4 + 4 * layers + sum(lengths) != length:
                raise ValueError("one of its chunks is damaged")
        at += length
    return max(points for points, _ in chunks)


def _check_count(header: Any, size: int) -> None:
    after = (header.start_of_first_evlr, header.start_of_waveform_data_packet_record, size)
    end = min(at for at in after if at > header.offset_to_point_data or at == size)
    held, spare = divmod(end - header.offset_to_point_data, header.point_format.size)
    check_claim(header.point_count, held)
    if held > header.point_count and not spare:
        raise ValueError(f"its header claims {header.point_count:,} points, and it has {held:,}")


def _check_bounds(points: Floats, header: Any) -> None:
    """A header's box may be a little stale. Far outside it, a scale or an offset is wrong."""
    slack = (header.maxs - header.mins).max() + 2 * abs(header.scales)
    is_set = header.mins.any() or header.maxs.any()
    low, high = points.min(axis=1), points.max(axis=1)
    if is_set and not ((low >= header.mins - slack) & (high <= header.maxs + slack)).all():
        raise ValueError("it is damaged: its points lie far outside the box that its header gives")


def read_las(path: Path, options: Options) -> Rows:
    import laspy
    import lazrs

    size, parts = path.stat().st_size, [np.empty((3, 0))]
    with path.open("rb") as file:
        if file.read(4) != b"LASF":
            raise ValueError("it does not start with a LAS header")
        header_size, start, records = _unpack(file, _COUNTS_AT, "<HII", size)
        check_claim(start, size, "bytes before the points")
        check_claim(records, (start - header_size) // _RECORD_HEADER, "variable-length records")
        file.seek(0)
        reader = laspy.LasReader(file, closefd=False, read_evlrs=False)
        header, point_size = reader.header, reader.header.point_format.size
        check_size(3 * header.point_count)
        if not (np.isfinite([header.scales, header.offsets]).all() and header.scales.all()):
            raise ValueError("its header has a damaged scale or offset")
        try:
            if not header.are_points_compressed:
                _check_count(header, size)
            elif header.point_count:
                is_small = _largest_chunk(file, header, size) * point_size <= _MOST_PARALLEL_CHUNK
                reader.laz_backend = laspy.LazBackend["LazrsParallel" if is_small else "Lazrs"]
            file.seek(start)
            for batch in reader.chunk_iterator(_BATCH_BYTES // point_size):
                parts.append(points := np.stack([batch.x, batch.y, batch.z]))
                withheld = np.array(batch.withheld, bool) & (header.version.minor > 0)
                _check_bounds(points, header)
                points[:, withheld] = np.nan
        except BaseException as error:
            # A panic in Rust arrives as a BaseException of a class that cannot be imported.
            if isinstance(error, lazrs.LazrsError) or type(error).__name__ == "PanicException":
                raise ValueError(
                    f"its header claims points whose chunks are damaged ({error})"
                ) from None
            raise
    values = np.empty((sum(part.shape[1] for part in parts), 3))
    return Rows(np.concatenate([part.T for part in parts], out=values), is_scan=True)
