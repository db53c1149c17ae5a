"""The points themselves: coordinates in reusable slots, ids, and a journal of changed slots.

The store is the only source of truth. Trees and oracles are brought up to date from its journal,
and can always be rebuilt from it. Each update is one kernel call, so Ctrl-C cannot split it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled.casts import int64, uint64
from dynchamfer.compiled.internals import typed
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.core.definitions import SET_NAMES, A, B
from dynchamfer.core.inputs import MAX_POINTS, Ids, Points, Slots, check_coordinates, is_legal

FREE = 2  # The side of a slot that holds no point.
EITHER = 3
_EMPTY = -1  # In the id table.

# Entries of `counters`, after the sizes of A and B. The last has one for each set.
_JOURNAL_LENGTH, _NEXT_ID, _WRITES = 2, 3, 4

_ILLEGAL, _NEEDS_FLOAT64, _FULL, _ID_IN_USE = -1, -2, -3, -4
_GOLDEN = uint64(0x9E3779B97F4A7C15)
_GROWTH = 1.25


class _Arrays(NamedTuple):
    """All but the last four are by slot."""

    points: Points
    ids: Ids
    sides: NDArray[np.int8]
    old_ids: Ids  # As they were when the journal was last read.
    old_sides: NDArray[np.int8]
    in_journal: NDArray[np.bool_]
    seen: NDArray[np.bool_]  # False between calls.
    free: Slots  # A stack of slots, which starts at the number of points.
    journal: Slots
    table: Slots  # Open addressing from id to slot.
    counters: Ids


class Changes(NamedTuple):
    """Slots by side. A moved point is in both lists, so apply the removals first."""

    removed: tuple[Slots, Slots]
    added: tuple[Slots, Slots]
    removed_ids: tuple[Ids, Ids]


@inline
def _home(table: Slots, point_id: int) -> int:
    return int64((uint64(point_id) * _GOLDEN) >> uint64(32)) & (len(table) - 1)


@inline
def _probe(table: Slots, ids: Ids, point_id: int) -> int:
    """The entry that holds the id, or the empty one where it belongs."""
    entry = _home(table, point_id)
    while table[entry] != _EMPTY and ids[table[entry]] != point_id:
        entry = (entry + 1) & (len(table) - 1)
    return entry


@inline
def _vacate(table: Slots, ids: Ids, hole: int) -> None:
    """Empty an entry and close the gap, so that churn leaves no tombstones."""
    wrap = len(table) - 1
    entry = (hole + 1) & wrap
    while table[entry] != _EMPTY:
        if (entry - _home(table, ids[table[entry]])) & wrap >= (entry - hole) & wrap:
            table[hole] = table[entry]
            hole = entry
        entry = (entry + 1) & wrap
    table[hole] = _EMPTY


@inline
def _note(store: _Arrays, slot: int) -> None:
    if not store.in_journal[slot]:
        store.in_journal[slot] = True
        store.journal[store.counters[_JOURNAL_LENGTH]] = slot
        store.counters[_JOURNAL_LENGTH] += 1


@inline
def _obstacle(rows: Points, points: Points) -> int:
    """Why `rows` cannot be written to `points`, or 0."""
    legal, fits = True, True
    for row in range(len(rows)):
        for axis in range(rows.shape[1]):
            legal &= is_legal(rows[row, axis])
            fits &= np.float32(rows[row, axis]) == rows[row, axis]
    return _ILLEGAL if not legal else 0 if fits or points.itemsize == 8 else _NEEDS_FLOAT64


@inline
def _write(store: _Arrays, slot: int, row: Points) -> None:
    target = store.points[slot]
    for axis in range(len(row)):
        target[axis] = row[axis]
    store.counters[_WRITES + store.sides[slot]] += 1
    _note(store, slot)


@kernel
def _add(store: _Arrays, rows: Points, side: int, given_ids: Ids | None) -> int:
    obstacle = _obstacle(rows, store.points)
    if obstacle:
        return obstacle
    size = store.counters[A] + store.counters[B]
    if size + len(rows) > len(store.points):
        return _FULL
    first_id, slots = store.counters[_NEXT_ID], store.free[size:]
    for row in range(len(rows)):
        point_id = first_id + row if given_ids is None else given_ids[row]
        entry = _probe(store.table, store.ids, point_id)
        if store.table[entry] != _EMPTY:
            for slot in slots[:row]:
                _vacate(store.table, store.ids, _probe(store.table, store.ids, store.ids[slot]))
            return _ID_IN_USE
        store.ids[slots[row]], store.table[entry] = point_id, slots[row]
    for row in range(len(rows)):
        store.sides[slots[row]] = side
        _write(store, int64(slots[row]), rows[row])
    store.counters[side] += len(rows)
    store.counters[_NEXT_ID] += len(rows)
    return first_id


@kernel
def _overwrite(store: _Arrays, rows: Points, slots: Slots) -> int:
    obstacle = _obstacle(rows, store.points)
    if obstacle:
        return obstacle
    for row in range(len(rows)):
        _write(store, int64(slots[row]), rows[row])
    return 0


@kernel
def _remove_one(store: _Arrays, point_id: int, side: int) -> bool:
    entry = _probe(store.table, store.ids, point_id)
    slot = int64(store.table[entry])
    if slot == _EMPTY or store.sides[slot] != side:
        return False
    _vacate(store.table, store.ids, entry)
    store.sides[slot] = FREE
    store.counters[side] -= 1
    store.free[store.counters[A] + store.counters[B]] = slot
    _note(store, slot)
    return True


@kernel
def _remove(store: _Arrays, point_ids: Ids, side: int) -> None:
    for point_id in point_ids:
        _remove_one(store, point_id, side)


@kernel
def _find(store: _Arrays, point_ids: Ids, side: int, distinct: bool, slots: Slots) -> int:
    """Fill `slots` up to the first id that is unknown, on another side or repeated."""
    for position in range(len(point_ids)):
        slots[position] = store.table[_probe(store.table, store.ids, point_ids[position])]
    found = 0
    for slot in slots:
        if slot == _EMPTY or (side != EITHER and store.sides[slot] != side):
            break
        if store.seen[slot]:
            break
        store.seen[slot] = distinct
        found += 1
    for slot in slots[:found]:
        store.seen[slot] = False
    return found


@kernel
def _fill_table(table: Slots, ids: Ids, slots: Ids) -> None:
    for slot in slots:
        table[_probe(table, ids, ids[slot])] = slot


@kernel
def _read_journal(store: _Arrays, slots: Slots, removed_ids: Ids) -> tuple[int, int, int, int]:
    """Sort the journal into four rows of `slots`: removed from A and B, added to A and B."""
    removed_a = removed_b = added_a = added_b = 0
    for slot in store.journal[: store.counters[_JOURNAL_LENGTH]]:
        then, now = store.old_sides[slot], store.sides[slot]
        if then == A:
            slots[A, removed_a], removed_ids[A, removed_a] = slot, store.old_ids[slot]
            removed_a += 1
        elif then == B:
            slots[B, removed_b], removed_ids[B, removed_b] = slot, store.old_ids[slot]
            removed_b += 1
        if now == A:
            slots[2 + A, added_a] = slot
            added_a += 1
        elif now == B:
            slots[2 + B, added_b] = slot
            added_b += 1
        store.old_sides[slot], store.old_ids[slot] = now, store.ids[slot]
        store.in_journal[slot] = False
    store.counters[_JOURNAL_LENGTH] = 0
    return removed_a, removed_b, added_a, added_b


def grown(array: NDArray[Any], length: int, fill: Any = None) -> NDArray[Any]:
    """`array` if it has `length` rows, and otherwise a longer copy."""
    if len(array) >= length:
        return array
    shape = (length, *array.shape[1:])
    longer = np.empty(shape, array.dtype) if fill is None else np.full(shape, fill, array.dtype)
    longer[: len(array)] = array
    return longer


class PointStore:
    """Two sets of points. A call that raises has changed nothing.

    Rows must come from `as_rows` and ids from `as_ids`, since nothing here checks their types.
    """

    def __init__(self, dim: int) -> None:
        self.dim = dim
        self._arrays = _Arrays(
            points=np.empty((0, dim), np.float32),
            ids=np.empty(0, np.int64),
            sides=np.empty(0, np.int8),
            old_ids=np.empty(0, np.int64),
            old_sides=np.empty(0, np.int8),
            in_journal=np.empty(0, bool),
            seen=np.empty(0, bool),
            free=np.empty(0, np.int32),
            journal=np.empty(0, np.int32),
            table=np.full(1, _EMPTY, np.int32),
            counters=np.zeros(_WRITES + 2, np.int64),
        )

    @property
    def points(self) -> Points:
        """Coordinates by slot. Growth replaces the array, so do not keep it."""
        return self._arrays.points

    @property
    def ids(self) -> Ids:
        return self._arrays.ids

    @property
    def sides(self) -> NDArray[np.int8]:
        return self._arrays.sides

    @property
    def has_changes(self) -> bool:
        return self._arrays.counters.item(_JOURNAL_LENGTH) > 0

    @property
    def next_id(self) -> int:
        return self._arrays.counters.item(_NEXT_ID)

    @next_id.setter
    def next_id(self, point_id: int) -> None:
        self._arrays.counters[_NEXT_ID] = point_id

    def size(self, side: int) -> int:
        return self._arrays.counters.item(side)

    def sizes(self) -> list[int]:
        return self._arrays.counters.tolist()[:2]

    def writes(self, side: int) -> int:
        """How many points of a set were ever inserted or moved."""
        return self._arrays.counters.item(_WRITES + side)

    def version(self) -> list[int]:
        """It differs after any update."""
        return [*self.sizes(), self.writes(A), self.writes(B)]

    def slots(self, side: int) -> Slots:
        return np.flatnonzero(self.sides == side).astype(np.int32)

    def slots_by_id(self, side: int) -> Slots:
        """An order that a saved and loaded store shares."""
        slots = self.slots(side)
        return slots[self.ids[slots].argsort()]

    def add(self, rows: Points, side: int, ids: Ids | None = None) -> int:
        """Store the rows under new `ids`, or under consecutive ones whose first is returned."""
        if not len(self._arrays.points):
            self._foresee_float64(rows)
        while True:
            store = self._arrays
            add = typed(_add, store.points.itemsize, rows.itemsize, ids is None)
            outcome = add(store, rows, side, ids)
            if outcome >= 0:
                return outcome
            self._clear(outcome, rows)

    def overwrite(self, slots: Slots, rows: Points) -> None:
        while outcome := typed(_overwrite, self.points.itemsize, rows.itemsize)(
            self._arrays, rows, slots
        ):
            self._clear(outcome, rows)

    def remove(self, ids: Ids, side: int) -> None:
        self.find(ids, side, distinct=True)
        typed(_remove, self.points.itemsize)(self._arrays, ids, side)

    def try_remove_one(self, point_id: int, side: int) -> bool:
        store = self._arrays
        return typed(_remove_one, store.points.itemsize)(store, point_id, side)

    def find(self, ids: Ids, side: int = EITHER, distinct: bool = False) -> Slots:
        """The slots of `ids`, which must all be on `side`."""
        slots = np.empty(len(ids), np.int32)
        found = typed(_find, self.points.itemsize)(self._arrays, ids, side, distinct, slots)
        if found == len(ids):
            return slots
        point_id, slot = ids[found], slots[found]
        if slot == _EMPTY:
            raise KeyError(f"unknown id {point_id}: it was deleted, or never inserted")
        if side not in (EITHER, self.sides[slot]):
            raise KeyError(f"id {point_id} is in {SET_NAMES[1 - side]}, not in {SET_NAMES[side]}")
        raise ValueError(f"id {point_id} is given more than once")

    def take_changes(self) -> Changes:
        """What has changed since the last call."""
        length = self._arrays.counters.item(_JOURNAL_LENGTH)
        slots, ids = np.empty((4, length), np.int32), np.empty((2, length), np.int64)
        gone_a = gone_b = new_a = new_b = 0
        if length:  # A new store's points may yet change their type, so compile nothing for it.
            read = typed(_read_journal, self.points.itemsize)
            gone_a, gone_b, new_a, new_b = read(self._arrays, slots, ids)
        return Changes(
            (slots[A, :gone_a], slots[B, :gone_b]),
            (slots[2 + A, :new_a], slots[2 + B, :new_b]),
            (ids[A, :gone_a], ids[B, :gone_b]),
        )

    def take_everything(self) -> Changes:
        """The changes that lead from two empty sets to the present ones."""
        self.take_changes()
        no_slots, no_ids = np.empty(0, np.int32), np.empty(0, np.int64)
        return Changes((no_slots, no_slots), (self.slots(A), self.slots(B)), (no_ids, no_ids))

    def _foresee_float64(self, rows: Points) -> None:
        """Where the first row shows the need, `_add` is not compiled for float32 as well."""
        with np.errstate(all="ignore"):
            fits = (rows[:1].astype(np.float32) == rows[:1]).all()
        if not fits:
            self._clear(_ILLEGAL, rows)
            self._clear(_NEEDS_FLOAT64, rows)

    def _clear(self, obstacle: int, rows: Points) -> None:
        if obstacle == _ILLEGAL:
            check_coordinates(rows[0] if len(rows) == 1 else rows, "points")
        elif obstacle == _ID_IN_USE:
            raise ValueError("an id is already in use, or is given more than once")
        elif obstacle == _NEEDS_FLOAT64:
            points = np.empty(self.points.shape)
            np.copyto(points, self.points, where=(self.sides != FREE)[:, None])
            self._arrays = self._arrays._replace(points=points)
        else:
            self._grow(self.size(A) + self.size(B) + len(rows))

    def _grow(self, needed: int) -> None:
        if needed > MAX_POINTS:
            raise ValueError(f"{needed:,} points are more than the limit of {MAX_POINTS:,}")
        old, used = self._arrays, len(self.points)
        capacity = min(int(needed * _GROWTH) + 16, MAX_POINTS)
        new = _Arrays(
            points=grown(old.points, capacity),
            ids=grown(old.ids, capacity),
            sides=grown(old.sides, capacity, FREE),
            old_ids=grown(old.old_ids, capacity),
            old_sides=grown(old.old_sides, capacity, FREE),
            in_journal=grown(old.in_journal, capacity, False),
            seen=grown(old.seen, capacity, False),
            free=np.append(old.free, np.arange(used, capacity, dtype=np.int32)),
            journal=grown(old.journal, capacity),
            table=np.full(1 << (3 * capacity // 2).bit_length(), _EMPTY, np.int32),
            counters=old.counters,
        )
        _fill_table(new.table, new.ids, np.flatnonzero(self.sides != FREE))
        self._arrays = new
