"""Incomplete L D Lᵀ factors of a sparse positive semidefinite matrix, for use as a preconditioner.

The parameter with the fewest neighbours is eliminated first (Tinney and Walker, 1967). Trees, chains and ladders then
cause little or no fill, and their factors are exact. A well-connected graph would fill in completely, so a long column
loses its small entries. Adding their sizes to the diagonal keeps the matrix positive (Ajiz and Jennings, 1984).
"""

import numpy as np

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

cdef enum:
    NONE = -1
    # A column with at most this many entries is kept whole. That covers a ladder in which each item meets the next 20
    # and has four parameters. The cost in a well-connected graph is proportional to it.
    WHOLE_COLUMN = 96

# A longer column keeps the entries that are at least this share of one of their two diagonal entries.
cdef double DROP_TOLERANCE = 0.005
# Each diagonal entry is raised by this share, a few roundings, so that a singular matrix has positive pivots.
cdef double ROUNDING = 1e-15


cdef struct Entry:
    double value
    int32_t row
    int32_t column  # counted in the order of elimination
    int64_t previous_in_row


ENTRY = np.dtype([("value", "f8"), ("row", "i4"), ("column", "i4"), ("previous_in_row", "i8")])


@cython.final
cdef class DegreeQueue:
    """Nodes by degree, in a doubly linked list for each degree. Among equals the latest comes out first."""

    cdef int32_t[::1] degree, first, following, preceding
    cdef Py_ssize_t least

    def __init__(self, Py_ssize_t size):
        self.degree = np.empty(size, dtype=np.int32)
        self.first = np.full(size + 1, NONE, dtype=np.int32)
        self.following = np.empty(size, dtype=np.int32)
        self.preceding = np.empty(size, dtype=np.int32)
        self.least = size

    cdef void push(self, int32_t node, int32_t degree) noexcept nogil:
        self.degree[node] = degree
        self.preceding[node] = NONE
        self.following[node] = self.first[degree]
        if self.first[degree] != NONE:
            self.preceding[self.first[degree]] = node
        self.first[degree] = node
        self.least = min(self.least, degree)

    cdef void remove(self, int32_t node) noexcept nogil:
        if self.preceding[node] == NONE:
            self.first[self.degree[node]] = self.following[node]
        else:
            self.following[self.preceding[node]] = self.following[node]
        if self.following[node] != NONE:
            self.preceding[self.following[node]] = self.preceding[node]

    cdef int32_t pop(self) noexcept nogil:
        while self.first[self.least] == NONE:
            self.least += 1
        cdef int32_t node = self.first[self.least]
        self.remove(node)
        return node


@cython.final
cdef class Elimination:
    """The factors of a symmetric matrix in compressed rows, which hold both triangles and no entry twice."""

    # The matrix.
    cdef const int64_t[::1] indptr
    cdef const int32_t[::1] indices
    cdef const double[::1] data
    # Column k of L belongs to the node order[k], and is entries[starts[k]:starts[k + 1]]. D is `pivots`, by node;
    # until a node is eliminated, that holds its diagonal entry in the Schur complement.
    cdef int32_t[::1] order
    cdef int64_t[::1] starts, last_in_row
    cdef Entry[::1] entries
    cdef double[::1] pivots
    cdef unsigned char[::1] is_eliminated
    # The column in hand: its rows, and by row its values and whether the row is listed.
    cdef int32_t[::1] rows
    cdef double[::1] values
    cdef unsigned char[::1] is_listed

    def __init__(
        self, const int64_t[::1] indptr, const int32_t[::1] indices, const double[::1] data, const double[::1] diagonal
    ):
        """`diagonal` is positive, and stands in for the matrix's own."""
        cdef Py_ssize_t size = diagonal.shape[0]
        self.indptr = indptr
        self.indices = indices
        self.data = data
        self.order = np.empty(size, dtype=np.int32)
        self.starts = np.zeros(size + 1, dtype=np.int64)
        self.last_in_row = np.full(size, NONE, dtype=np.int64)
        self.entries = np.empty(data.shape[0] + size, dtype=ENTRY)
        self.pivots = np.multiply(diagonal, 1 + ROUNDING)
        self.is_eliminated = np.zeros(size, dtype=np.uint8)
        self.rows = np.empty(size, dtype=np.int32)
        self.values = np.empty(size)
        self.is_listed = np.zeros(size, dtype=np.uint8)
        self._factorise(diagonal)

    cdef _factorise(self, const double[::1] diagonal):
        cdef Py_ssize_t size = diagonal.shape[0], done = 0, k
        cdef int32_t node, row, degree, kept
        # The queue holds lower bounds on the degrees. A true degree is counted only when its node comes out.
        cdef DegreeQueue queue = DegreeQueue(size)
        cdef int32_t[::1] returns = np.zeros(size, dtype=np.int32)
        with nogil:
            for node in range(size):
                queue.push(node, max(self.indptr[node + 1] - self.indptr[node] - 1, 0))
            while done < size:
                node = queue.pop()
                degree = self._gather(node)
                # A degree near the least will do. The margin grows with each return to the queue, or the nodes that
                # close a ring would be counted again at every step around it.
                if degree > queue.degree[node] + queue.degree[node] // 2 + returns[node]:
                    returns[node] += 1
                    queue.push(node, degree)
                    continue
                if self.starts[done] + degree > self.entries.shape[0]:
                    with gil:
                        self.entries = np.concatenate([self.entries.base, np.empty_like(self.entries.base)])
                kept = self._drop(node, degree) if degree > WHOLE_COLUMN else degree
                # Where the matrix is not positive, the pivot's size is used: the step is then still one of descent.
                self.pivots[node] = max(fabs(self.pivots[node]), ROUNDING * diagonal[node])
                self._store(node, done, kept)
                done += 1
                for k in range(degree):
                    # Each neighbour loses this node. Those that were kept become neighbours of one another.
                    row = self.rows[k]
                    queue.remove(row)
                    queue.push(row, max(queue.degree[row] - 1, kept - 1 if k < kept else 0))

    cdef int32_t _gather(self, int32_t node) noexcept nogil:
        """Takes in hand the node's column of the Schur complement, A - L D Lᵀ so far, and returns its length."""
        cdef int32_t* rows = &self.rows[0]
        cdef double* values = &self.values[0]
        cdef unsigned char* is_listed = &self.is_listed[0]
        cdef const unsigned char* is_eliminated = &self.is_eliminated[0]
        cdef const Entry* entries = &self.entries[0]
        cdef int64_t link = self.last_in_row[node]
        cdef int32_t degree = 0, row, column
        cdef int64_t at
        cdef double multiplier
        for at in range(self.indptr[node], self.indptr[node + 1]):
            row = self.indices[at]
            if row != node and not is_eliminated[row]:
                values[row] = self.data[at]
                is_listed[row] = True
                rows[degree] = row
                degree += 1
        while link != NONE:
            column = entries[link].column
            multiplier = entries[link].value * self.pivots[self.order[column]]
            for at in range(self.starts[column], self.starts[column + 1]):
                row = entries[at].row
                if row == node or is_eliminated[row]:
                    continue
                if not is_listed[row]:
                    values[row] = 0
                    is_listed[row] = True
                    rows[degree] = row
                    degree += 1
                values[row] -= multiplier * entries[at].value
            link = entries[link].previous_in_row
        for at in range(degree):
            is_listed[rows[at]] = False
        return degree

    cdef int32_t _drop(self, int32_t node, int32_t degree) noexcept nogil:
        """Moves the column's small entries to the diagonal. Puts the other rows first, and returns their number."""
        cdef int32_t kept = 0, k, row
        cdef double size, dropped = 0
        for k in range(degree):
            row = self.rows[k]
            size = fabs(self.values[row])
            if size >= DROP_TOLERANCE * min(fabs(self.pivots[node]), fabs(self.pivots[row])):
                self.rows[k], self.rows[kept] = self.rows[kept], row
                kept += 1
            else:
                # This adds [[|a|, -a], [-a, |a|]] to the matrix, which is positive semidefinite.
                self.pivots[row] += size
                dropped += size
        self.pivots[node] += dropped
        return kept

    cdef void _store(self, int32_t node, int32_t column, int32_t length) noexcept nogil:
        """Makes the first rows in hand a column of L, and updates the Schur complement's diagonal."""
        cdef int64_t at = self.starts[column]
        cdef int32_t k, row
        cdef double value
        for k in range(length):
            row = self.rows[k]
            value = self.values[row] / self.pivots[node]
            self.pivots[row] -= value * self.values[row]
            self.entries[at + k] = Entry(value, row, column, self.last_in_row[row])
            self.last_in_row[row] = at + k
        self.order[column] = node
        self.starts[column + 1] = at + length
        self.is_eliminated[node] = True

    def solve(self, const double[::1] target):
        """(L D Lᵀ)⁻¹ target"""
        result = np.array(target)
        cdef double[::1] x = result
        cdef const Entry* entries = &self.entries[0]
        cdef Py_ssize_t column, at, node
        cdef double value
        with nogil:
            for column in range(x.shape[0]):
                value = x[self.order[column]]
                for at in range(self.starts[column], self.starts[column + 1]):
                    x[entries[at].row] -= entries[at].value * value
            for column in range(x.shape[0] - 1, -1, -1):
                node = self.order[column]
                value = x[node] / self.pivots[node]
                for at in range(self.starts[column], self.starts[column + 1]):
                    value -= entries[at].value * x[entries[at].row]
                x[node] = value
        return result
