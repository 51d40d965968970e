"""Cycles of wins. Item j's neighbours are `targets[offsets[j]:offsets[j + 1]]`."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from pairstat._kernels.uniforms cimport uniform


def triangles(
    const int64_t[::1] offsets, const int32_t[::1] targets, const unsigned char[::1] beats, Py_ssize_t start,
    Py_ssize_t stop, int64_t[::1] by_item, int64_t[:, ::1] listed,
):
    """Counts the triangles whose first item is in [start, stop), and the cyclic ones among them.

    Each pair is listed once, under its earlier item, which `beats` the other or loses. Each cycle is counted in
    `by_item` and, while `listed` has room, its three edges are put there.
    """
    cdef int64_t[::1] edge_to = np.full(offsets.shape[0] - 1, -1, np.int64)
    cdef int64_t a, b, ab, bc, ac, total = 0, cyclic = 0
    with nogil:
        for a in range(start, stop):
            for ab in range(offsets[a], offsets[a + 1]):
                edge_to[targets[ab]] = ab
            for ab in range(offsets[a], offsets[a + 1]):
                b = targets[ab]
                for bc in range(offsets[b], offsets[b + 1]):
                    ac = edge_to[targets[bc]]
                    if ac >= offsets[a]:
                        total += 1
                        if (beats[ab] == beats[bc]) & (beats[ab] != beats[ac]):
                            if cyclic < listed.shape[0]:
                                listed[cyclic, 0], listed[cyclic, 1], listed[cyclic, 2] = ab, bc, ac
                            cyclic += 1
                            by_item[a] += 1
                            by_item[b] += 1
                            by_item[targets[bc]] += 1
    return total, cyclic


def reverse_cycles(
    const int64_t[::1] offsets, int32_t[::1] targets, int32_t[::1] pairs, Py_ssize_t moves, uint64_t seed
):
    """Walks from loser to loser until an item comes up twice, and reverses that cycle of games; `moves` times.

    Every item's wins stay as they are, and a move is as likely as its reverse. Each item that lost must have won.
    `pairs` names each game's pair and moves with it. Returns how many games were reversed.
    """
    cdef Py_ssize_t size = offsets.shape[0] - 1, move, length, k, reversed_games = 0
    cdef int64_t[::1] seen_in = np.full(size, -1, np.int64), place = np.empty(size, np.int64)
    cdef int64_t[::1] games = np.empty(size, np.int64), path = np.empty(size, np.int64)
    cdef int32_t item, carried
    with nogil:
        for move in range(moves):
            item, length = targets[<Py_ssize_t> (uniform(&seed) * targets.shape[0])], 0
            while seen_in[item] != move:
                seen_in[item], place[item], path[length] = move, length, item
                games[length] = offsets[item] + <Py_ssize_t> (uniform(&seed) * (offsets[item + 1] - offsets[item]))
                item = targets[games[length]]
                length += 1
            reversed_games += length - place[item]
            k, item, carried = place[item], path[length - 1], pairs[games[length - 1]]
            for k in range(k, length):
                targets[games[k]], item = item, path[k]
                pairs[games[k]], carried = carried, pairs[games[k]]
    return reversed_games
