"""Which labels touch, and along how much border."""

from typing import NamedTuple

import numpy as np

from . import scratch
from .jit import Array, Scalar, inline, kernel
from .lanes import LANES, list_where, load, steps
from .layout import Grid
from .pool import Pool

_BLOCK = 4096


class Contacts(NamedTuple):
    """One row for each pair of touching labels."""

    pairs: Array  # (n, 2) int32, the lower label first
    amounts: Array  # (n, 2) float32: the border's physical size, and a map's sum along it


def find_contacts(grid: Grid, labels: Array, strengths: Array | None, pool: Pool) -> Contacts:
    """The contacts between labels above 0, with the sum of `strengths` along each."""
    along = np.zeros(0, np.float32) if strengths is None else strengths
    face_sizes = grid.spacing[-grid.ndim :].prod() / grid.spacing[::-1][: grid.ndim]

    def find(low: int, high: int) -> Contacts:
        most = grid.ndim * (high - low)
        found = Contacts(scratch.empty((most, 2), np.int32), scratch.empty((most, 2), np.float32))
        recent, listed = np.full(_BLOCK, -1, np.int32), np.empty(_BLOCK + LANES, np.int32)
        count = _scan(labels, along, grid.faces, face_sizes, low, high, recent, listed, found)
        return Contacts(found.pairs[:count].copy(), found.amounts[:count].copy())

    parts = pool.split(find, grid.first, grid.last)
    contacts = Contacts(*(np.concatenate(column) for column in zip(*parts, strict=True)))
    return regroup(contacts, np.arange(contacts.pairs.max(initial=0) + 1, dtype=np.int32))


def regroup(contacts: Contacts, renamed: Array) -> Contacts:
    """The contacts once each label is `renamed[label]`. The arrays passed in are reused."""
    table = np.full(2 << len(contacts.pairs).bit_length(), -1, np.int32)
    count = _regroup(contacts, renamed, table)
    return Contacts(contacts.pairs[:count], contacts.amounts[:count])


@inline
def _slot(a: int, b: int, slots: int) -> Scalar:
    mixed = (np.uint64(a) << np.uint64(32) | np.uint64(b)) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(mixed >> np.uint64(33)) & (slots - 1)


@kernel
def _scan(
    labels: Array,
    strengths: Array,
    faces: Array,
    face_sizes: Array,
    low: int,
    high: int,
    recent: Array,
    listed: Array,
    found: Contacts,
) -> int:
    """`recent` is a hash table that forgets: it catches most repeats, and `regroup` the rest."""
    pairs, amounts = found
    count = 0
    for start in range(low, high, _BLOCK):
        here = labels[start : min(start + _BLOCK, high)]
        for axis in range(len(faces)):
            there, borders = labels[start + faces[axis] :], 0
            for at in range(0, len(here), LANES):
                differs = load(labels, start + at) != load(there, at)
                borders = list_where(differs & (steps() < len(here) - at), at, listed, borders)
            for border in range(borders):
                i = np.uint32(listed[border])
                a, b = min(here[i], there[i]), max(here[i], there[i])
                if a == 0:
                    continue
                slot = _slot(a, b, _BLOCK)
                row: Scalar = np.uint32(recent[np.uint64(slot)])
                if row >= count or pairs[row, 0] != a or pairs[row, 1] != b:
                    row, recent[slot] = np.uint32(count), count
                    pairs[row, 0], pairs[row, 1], amounts[row, 0], amounts[row, 1] = a, b, 0, 0
                    count += 1
                amounts[row, 0] += np.float32(face_sizes[axis])
                if len(strengths):
                    amounts[row, 1] += max(strengths[start + i], strengths[start + i + faces[axis]])
    return count


@kernel
def _regroup(contacts: Contacts, renamed: Array, table: Array) -> int:
    pairs, amounts = contacts
    count, slots_a_label = 0, len(table) / len(renamed)
    for i in range(len(pairs)):
        one, other = renamed[np.uint32(pairs[i, 0])], renamed[np.uint32(pairs[i, 1])]
        if one == other:
            continue
        a, b = min(one, other), max(one, other)
        # Pairs come roughly in order, so a first try near those of `a` seldom misses the cache.
        far = _slot(a, b, len(table))
        slot = (int(a * slots_a_label) ^ far & 15) & (len(table) - 1)
        while table[slot] >= 0 and (pairs[table[slot], 0] != a or pairs[table[slot], 1] != b):
            slot = far = (far + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot], pairs[count, 0], pairs[count, 1] = count, a, b
            amounts[count, 0], amounts[count, 1] = amounts[i, 0], amounts[i, 1]
            count += 1
        else:
            amounts[table[slot], 0] += amounts[i, 0]
            amounts[table[slot], 1] += amounts[i, 1]
    return count
