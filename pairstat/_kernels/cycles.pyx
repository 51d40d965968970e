"""Cycles of wins, on a graph whose edges from item j lead to `targets[offsets[j]:offsets[j + 1]]`."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from pairstat._kernels.uniforms cimport uniform


def triangles(
    const int64_t[::1] offsets,
    const int32_t[::1] targets,
    const uint8_t[::1] beats,
    Py_ssize_t start,
    Py_ssize_t stop,
    int64_t[::1] by_item,
    int64_t[:, ::1] listed,
):
    """Counts the triangles whose first item is in [start, stop), and the cyclic ones among them.

    Each pair is listed once, under its earlier item, which `beats` the other or loses. Each cycle is counted in
    `by_item` and, while `listed` has room, its three edges are put there.

    A triangle a < b < c has the edges ab, bc and ac. It is found by marking the neighbours of a, and then looking
    for marks among the neighbours of each b (Chiba and Nishizeki 1985).
    """
    cdef int64_t[::1] edge_to = np.full(offsets.shape[0] - 1, -1, np.int64)
    cdef int64_t a, b, c, ab, bc, ac
    cdef int64_t n_triangles = 0
    cdef int64_t n_cycles = 0
    with nogil:
        for a in range(start, stop):
            for ab in range(offsets[a], offsets[a + 1]):
                edge_to[targets[ab]] = ab
            for ab in range(offsets[a], offsets[a + 1]):
                b = targets[ab]
                for bc in range(offsets[b], offsets[b + 1]):
                    c = targets[bc]
                    ac = edge_to[c]
                    # A mark that an earlier item left is an edge before those of a, so none needs clearing.
                    if ac < offsets[a]:
                        continue
                    n_triangles += 1
                    # In a cycle ab and bc point one way and ac the other. & saves a branch that is a coin toss.
                    if (beats[ab] == beats[bc]) & (beats[ab] != beats[ac]):
                        if n_cycles < listed.shape[0]:
                            listed[n_cycles, 0] = ab
                            listed[n_cycles, 1] = bc
                            listed[n_cycles, 2] = ac
                        n_cycles += 1
                        by_item[a] += 1
                        by_item[b] += 1
                        by_item[c] += 1
    return n_triangles, n_cycles


cdef inline Py_ssize_t _below(Py_ssize_t count, uint64_t* state) noexcept nogil:
    """A uniform draw from range(count)."""
    return <Py_ssize_t> (uniform(state) * count)


def reverse_cycles(
    const int64_t[::1] offsets, int32_t[::1] targets, int32_t[::1] pairs, Py_ssize_t moves, uint64_t seed
):
    """Walks from loser to loser until an item comes up twice, and reverses that cycle of games; `moves` times.

    Each game is an edge from its winner to its loser, and each item that lost must have won. `pairs` names each
    game's pair and moves with it. Every item's wins stay as they are, and a move is as likely as its reverse, so the
    chain is uniform over the results that have those wins. Returns how many games were reversed.
    """
    cdef Py_ssize_t n_items = offsets.shape[0] - 1
    # By item: the last move whose walk met it, and at which step.
    cdef int64_t[::1] met_in_move = np.full(n_items, -1, np.int64)
    cdef int64_t[::1] met_at_step = np.empty(n_items, np.int64)
    # By step of the walk: the item, and the one of its wins that was followed.
    cdef int64_t[::1] winners = np.empty(n_items, np.int64)
    cdef int64_t[::1] games = np.empty(n_items, np.int64)
    cdef Py_ssize_t move, length, cycle_start, step, game
    cdef Py_ssize_t n_reversed = 0
    cdef int32_t item, previous_winner, previous_pair
    with nogil:
        for move in range(moves):
            item = targets[_below(targets.shape[0], &seed)]
            length = 0
            while met_in_move[item] != move:
                met_in_move[item] = move
                met_at_step[item] = length
                game = offsets[item] + _below(offsets[item + 1] - offsets[item], &seed)
                winners[length] = item
                games[length] = game
                item = targets[game]
                length += 1
            cycle_start = met_at_step[item]
            n_reversed += length - cycle_start

            # Each item on the cycle gives up its win over the next, and wins the game it had lost to the one before.
            previous_winner = winners[length - 1]
            previous_pair = pairs[games[length - 1]]
            for step in range(cycle_start, length):
                game = games[step]
                targets[game] = previous_winner
                previous_winner = winners[step]
                pairs[game], previous_pair = previous_pair, pairs[game]
    return n_reversed
