"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]

# A part imports only from the rows below its own. docs/architecture.md draws the same.
LAYERS = [
    "benchmarks examples plots",
    "experiments",
    "datasets geodesic dynchamfer.__main__",
    "dynchamfer.cli",
    "dynchamfer.figures",
    "dynchamfer.files dynchamfer.replay",
    "dynchamfer.dynamic dynchamfer.exact dynchamfer.static dynchamfer.reference",
    "dynchamfer.oracles",
    "dynchamfer.search",
    "dynchamfer.tracking",
    "dynchamfer.core",
    "dynchamfer.compiled",
]
ROWS = {part: row for row, parts in enumerate(LAYERS) for part in parts.split()}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in {part.partition(".")[0] for part in ROWS}
    for path in (ROOT / package).rglob("*.py")
}


def imports(module):
    """The project's modules that this one names, inside functions too."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            names |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            inner = [f"{node.module}.{each.name}" for each in node.names]
            names |= {name if name in MODULES else node.module for name in inner}
    return names & MODULES.keys()


IMPORTS = {module: imports(module) for module in MODULES}


def part_of(module):
    return ".".join(module.split(".")[: 2 if module.startswith("dynchamfer.") else 1])


def row_of(module):
    """The public names in `dynchamfer` itself are for what lies outside it."""
    return ROWS["dynchamfer.cli"] if module == "dynchamfer" else ROWS[part_of(module)]


def test_imports_point_down():
    upward = [
        (module, target)
        for module, targets in IMPORTS.items()
        for target in targets
        if part_of(target) != part_of(module) and row_of(target) <= row_of(module)
    ]
    assert upward == []


def test_there_is_no_import_circle():
    order = list(TopologicalSorter(IMPORTS).static_order())  # A circle raises CycleError.
    assert order.index("dynchamfer.tracking.store") < order.index("dynchamfer.dynamic.tracker")


def test_at_most_three_modules_lie_loose():
    assert len(list((ROOT / "dynchamfer").glob("*.py"))) <= 3
