# The rows of `counts`, which has a column for each row of a paired design.

cdef enum:
    FIRST_WINS
    TIES
    SECOND_WINS
