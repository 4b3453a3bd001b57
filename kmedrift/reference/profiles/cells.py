"""The names of a profile's entries. They are stored, so a release may add to them but never change one."""

from __future__ import annotations

from enum import StrEnum

from kmedrift.tables.aspects import Aspect

TABLE = ""  # in place of a column's name


class Facet(StrEnum):
    """What is counted or measured of a column."""

    # Counts of rows. The cells of an ordered facet are the lower edges of its bins.
    NULL = "null"
    NULL_WITH = "null with"  # by the other column
    MAGNITUDE = "magnitude"
    NORM = "length of the vector"
    VALUE = "value"  # the most frequent numbers
    LEVEL = "level"  # by a label's short hash
    WORD = "word"
    LENGTH = Aspect.LENGTH
    SHAPE = Aspect.SHAPE
    CASE = Aspect.CASE
    CHARACTERS = Aspect.CHARACTERS
    FLAW = Aspect.FLAW
    TIME_OF_DAY = Aspect.TIME_OF_DAY
    PRECISION = Aspect.PRECISION
    LAG = Aspect.LAG
    COMMONEST = "commonest"  # the rows of the most frequent label
    DUPLICATES = "duplicates"
    OUTSIDE = "outside"  # of the batch's own period

    # Figures, each with its standard error.
    QUANTILE = "quantile"
    SUM = "sum"
    VARIANCE = "variance"
    DISTINCT = "distinct"
    EXTENT = "extent"  # of the clock: "first", "last" and "gap", in seconds
    NEWEST = "newest"  # of the clock, and when the batch "begins", in seconds since 1970
    STAMP = "stamp"  # a time that most rows share, unless it is a date, in seconds since 1970
    UNLISTED = "unlisted"  # by facet: the most rows that a cell may have which was too rare to be kept
    RANK_CORRELATION = "rank correlation"  # these by the other column
    AGREEMENT = "agreement"
    NEARNESS = "nearness"
    SUM_OF = "sum of"
    PRODUCT_OF = "product of"


class Total(StrEnum):
    """What a breakdown has of a column for each level."""

    OF_KEY = "of the key"  # the value in the key's one row
    SUM = "sum"
    ROWS = "rows"  # of the level, beside the sums
    TYPICAL = "typical"  # the geometric mean of the magnitudes
    ERROR = "error"  # of that, relative to it: 0 if no level has two values
    METRIC = "metric"


# A column, a facet, and one cell or figure of it.
Key = tuple[str, str, str | float]
