"""The numbers of the protocol: its packets, and the revisions that changed them."""

from enum import IntEnum


class Since(IntEnum):
    """A connection has what came with the lower of the two sides' revisions, or before it."""

    OLDEST = 54405  # that is served, and the first with LowCardinality
    WRITTEN_ROWS = 54420
    SETTINGS_AS_TEXT = 54429
    NEWER_TYPES = 54431  # an earlier client has no DateTime64, Bool, Date32 or Map
    SERVER_SECRET = 54441
    TRACING = 54442
    DISTRIBUTED_DEPTH = 54448
    START_TIME = 54449
    REPLICAS = 54453
    SPARSE_COLUMNS = 54454
    EVENTS_IN_INSERT = 54456
    ADDENDUM = 54458
    PARAMETERS = 54459
    ELAPSED_TIME = 54460


REVISION = int(max(Since))


class FromClient(IntEnum):
    HELLO = 0
    QUERY = 1
    DATA = 2
    CANCEL = 3
    PING = 4


class FromServer(IntEnum):
    HELLO = 0
    DATA = 1
    EXCEPTION = 2
    PROGRESS = 3
    PONG = 4
    END_OF_STREAM = 5
    PROFILE_INFO = 6
    TOTALS = 7
    PROFILE_EVENTS = 14
