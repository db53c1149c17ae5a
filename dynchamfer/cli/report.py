"""What `dynchamfer distance` prints, and the rows of its table."""

import statistics
from collections.abc import Iterable
from pathlib import Path

from dynchamfer.cli.scoring import SHARES, Protocol, Row
from dynchamfer.cli.sources import left_out

_MEASURES = (
    *("chamfer", "hausdorff", *SHARES),
    *("accuracy", "accuracy_median", "completeness", "completeness_median"),
    *("hausdorff_95", "normal_consistency"),
)
_NO_DEFAULT = "there is no default threshold in so many dimensions: give --threshold"


def _further(row: Row) -> Row:
    """The scores by the conventions and thresholds after the first."""
    scores = {f"chamfer_{each['convention']}": each["value"] for each in row["chamfers"][1:]}
    for each in row["f_scores"][1:]:
        scores |= {f"{name}@{each['threshold']}": each[name] for name in SHARES}
    return scores


def flat(row: Row) -> Row:
    """A value for each cell of a table."""
    plain = {name: value for name, value in row.items() if not isinstance(value, list)}
    return plain | _further(row)


def _measures(row: Row) -> Row:
    return {name: row[name] for name in _MEASURES if name in row} | _further(row)


def _mean(rows: Iterable[Row]) -> Row:
    first, *_ = listed = list(rows)
    columns = {name: [row[name] for row in listed] for name in first}
    return {
        name: None if None in each else statistics.fmean(each) for name, each in columns.items()
    }


def means(rows: dict[str, Row]) -> Row:
    """Over all pairs; and with subfolders, over each of the top ones and over their means."""
    groups: dict[str, list[Row]] = {}
    for name, row in rows.items():
        groups.setdefault(name.partition("/")[0] if "/" in name else ".", []).append(_measures(row))
    found: Row = {"mean": _mean(map(_measures, rows.values()))}
    if groups.keys() != {"."}:
        found["subfolders"] = {name: _mean(group) for name, group in groups.items()}
        found["mean_of_subfolders"] = _mean(found["subfolders"].values())
    return found


def _describe(row: Row, side: str, protocol: Protocol) -> str:
    points, read, dropped = (row[f"{name}_{side}"] for name in ("points", "read", "dropped"))
    if triangles := row[f"triangles_{side}"]:
        words = [f"a surface of {triangles:,} triangles, with {points:,} samples"]
    else:
        kind = "points drawn from its faces" if row[f"sampled_{side}"] else "points"
        words = [f"{read:,} {kind}, {row['dim']}-d"]
    if dropped:
        words.append(f'after dropping {dropped:,} "no return" rows')
    if names := row[f"left_out_{side}"]:
        words.append(f"without the {left_out(names)}")
    if protocol.voxel or (protocol.thin and side == "a"):
        words.append(f"thinned to {points:,}" + " voxel means" * bool(protocol.voxel))
    return ", ".join(words)


def _strays(count: int) -> str:
    return f"the default threshold leaves out {count:,} stray point{'s' * (count > 1)} of B"


def _line(name: str, value: str, words: str) -> None:
    print(f"{name:<13} {value:<16} {words}")


def print_pair(paths: tuple[Path, Path], row: Row, protocol: Protocol) -> None:
    for side, path in zip("ab", paths, strict=True):
        print(f"{side.upper():<13} {path}: {_describe(row, side, protocol)}")
    for each in row["chamfers"]:
        _line("Chamfer", f"{each['value']:.10g}", each["definition"])
    _line("Hausdorff", f"{row['hausdorff']:.10g}", "largest nearest distance, either way")
    for each in row["f_scores"]:
        words = f"{'below' if protocol.strict else 'within'} {each['threshold']:.6g}: "
        words += f"precision {each['precision']:.6g}, recall {each['recall']:.6g}"
        _line("F-score", f"{each['f_score']:.6g}", words)
    if not row["f_scores"]:
        _line("F-score", "none", _NO_DEFAULT)
    if row["strays"]:
        _line("", "", _strays(row["strays"]))
    for name, side, way in (("accuracy", "a", "A to B"), ("completeness", "b", "B to A")):
        words = f"mean distance from {way}; median {row[f'{name}_median']:.6g}"
        if protocol.max_distance:
            words += f"; without {row[f'beyond_{side}']:,} of {protocol.max_distance:g} or more"
        _line(name.capitalize(), f"{row[name]:.10g}", words)
    _line("Hausdorff 95%", f"{row['hausdorff_95']:.10g}", "the larger of the two 95th percentiles")
    if protocol.normals:
        _line("Normals", f"{row['normal_consistency']:.6g}", "mean |cos| to the nearest, both ways")


def _print_notes(rows: list[Row], protocol: Protocol) -> None:
    def total(name: str) -> int:
        return sum(row[f"{name}_{side}"] for row in rows for side in "ab")

    for at, each in enumerate(rows[0]["chamfers"]):
        name = f"chamfer_{each['convention']}" if at else "chamfer"
        print(f"{name}: {each['definition']}")
    within, *others = {row["threshold"] for row in rows}
    if None in (within, *others):
        print("f_score:", _NO_DEFAULT)
    else:
        words = "1% of each B's box diagonal" if others else f"{within:g}"
        print("f_score:", "below" if protocol.strict else "within", words)
    if strays := sum(row["strays"] for row in rows):
        print(_strays(strays))
    if surfaces := sum(row[f"triangles_{side}"] > 0 for row in rows for side in "ab"):
        print(f"{surfaces:,} files are surfaces, with {protocol.surface_samples:,} samples each")
    if total("dropped"):
        print(f'{total("dropped"):,} "no return" rows were dropped')
    if protocol.max_distance:
        print(f"{total('beyond'):,} distances of {protocol.max_distance:g} or more are in no mean")
    if names := [name for row in rows for side in "ab" for name in row[f"left_out_{side}"]]:
        print(f"Left out: the {left_out(names)}")


def print_table(rows: dict[str, Row], protocol: Protocol) -> None:
    """The medians, which would make it too wide, are in the CSV and the JSON."""
    _print_notes(list(rows.values()), protocol)
    found, lines = means(rows), [(name, _measures(row)) for name, row in rows.items()]
    lines += [(f"(mean of {name})", mean) for name, mean in found.get("subfolders", {}).items()]
    lines.append(("(mean)", found["mean"]))
    if "subfolders" in found:
        lines.append(("(mean of subfolders)", found["mean_of_subfolders"]))
    shown = {
        name: max(len(name), 14)
        for name, mean in found["mean"].items()
        if mean is not None and not name.endswith("median")
    }
    width = max(len(name) for name, _ in lines)
    print(f"{'name':<{width}}", *(f"{name:>{size}}" for name, size in shown.items()))
    for name, row in lines:
        print(f"{name:<{width}}", *(f"{row[each]:>{size}.8g}" for each, size in shown.items()))
