"""Which labels touch, and along how much border."""

from typing import NamedTuple

import numpy as np

from ..typing import Array, Scalar
from . import scratch
from .jit import inline, kernel
from .lanes import LANES, list_where, load, steps
from .layout import Grid
from .pool import Pool

_BLOCK = 4096


class Contacts(NamedTuple):
    """One row for each pair of touching labels."""

    pairs: Array  # (n, 2) int32, the lower label first
    amounts: Array  # (n, 3) float32: the border's physical size, and two integrals along it


def find_contacts(
    grid: Grid, labels: Array, strengths: Array | None, pool: Pool, features: Array | None = None
) -> Contacts:
    """The contacts between labels above 0.

    The first integral is of `strengths`, on the side where it is higher. The second is of the
    distance between the `features` of the two sides. Divide by the size to get their means.
    """
    along = np.zeros(0, np.float32) if strengths is None else strengths
    across = np.zeros((0, 0), np.float32) if features is None else features
    face_sizes = grid.pixel_size / grid.face_steps

    def find(low: int, high: int) -> Contacts:
        most = grid.ndim * (high - low)
        found = Contacts(scratch.empty((most, 2), np.int32), scratch.empty((most, 3), np.float32))
        recent, listed = np.full(_BLOCK, -1, np.int32), np.empty(_BLOCK + LANES, np.int32)
        count = _scan(
            labels, along, across, grid.faces, face_sizes, low, high, recent, listed, found
        )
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
    features: Array,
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
        stop = start + _BLOCK if start + _BLOCK < high else high
        for axis in range(len(faces)):
            face, size, borders = faces[axis], np.float32(face_sizes[axis]), 0
            for at in range(start, stop, LANES):
                differs = load(labels, at) != load(labels, at + face)
                borders = list_where(differs & (steps() < stop - at), at, listed, borders)
            for border in range(borders):
                p, q = np.uint32(listed[border]), np.uint32(listed[border] + face)
                a, b = min(labels[p], labels[q]), max(labels[p], labels[q])
                if a == 0:
                    continue
                slot = _slot(a, b, _BLOCK)
                row: Scalar = np.uint32(recent[np.uint64(slot)])
                if row >= count or pairs[row, 0] != a or pairs[row, 1] != b:
                    row, recent[slot] = np.uint32(count), count
                    pairs[row, 0], pairs[row, 1] = a, b
                    amounts[row, 0] = amounts[row, 1] = amounts[row, 2] = 0
                    count += 1
                squares = np.float32(0)
                for channel in range(len(features)):
                    rise = features[channel, p] - features[channel, q]
                    squares += rise * rise
                amounts[row, 0] += size
                if len(strengths):
                    amounts[row, 1] += size * max(strengths[p], strengths[q])
                amounts[row, 2] += size * np.sqrt(squares)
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
            for column in range(3):
                amounts[count, column] = amounts[i, column]
            count += 1
        else:
            for column in range(3):
                amounts[table[slot], column] += amounts[i, column]
    return count
