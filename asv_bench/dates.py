"""Functions of dates over instants that lie all over ten years, in UTC and in another zone."""

import numpy as np
import pyarrow as pa

ROWS = 2_000_000

EXPRESSIONS = {
    "hour": "hour(moment)",
    "date_trunc": "date_trunc('day', moment)",
    "add a month": "moment + INTERVAL 1 MONTH",
    "date_diff": "date_diff('month', moment, TIMESTAMPTZ '2030-01-01')",
    "time_bucket": "time_bucket(INTERVAL 15 MINUTE, moment)",
    "zone by row": "timezone(place, moment)",
    "strftime": "strftime(moment, '%d/%m/%Y %H:%M')",
    "strptime": "strptime(written, '%Y-%m-%d %H:%M:%S')",
}


class Dates:
    param_names = ("zone", "function")
    params = (["UTC", "Europe/Paris"], list(EXPRESSIONS))

    def setup(self, zone, _):
        import olap  # not at the top, where it would fix the kernels' instruction set

        random = np.random.default_rng(0)
        seconds = pa.array(np.datetime64("2015-01-01", "s") + random.integers(0, 315e6, ROWS))
        events = {
            "moment": seconds.cast(pa.timestamp("us", "UTC")),
            "written": seconds.cast(pa.string()),
            "place": random.choice(["Asia/Tokyo", "Europe/London", "America/New_York"], ROWS),
        }
        self.con = olap.connect()
        self.con.register("events", pa.table(events))
        self.con.execute(f"SET TimeZone = '{zone}'")

    def time_function(self, _, function):
        self.con.sql(f"SELECT max({EXPRESSIONS[function]}) FROM events").fetchall()
