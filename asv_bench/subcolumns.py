"""Reading only a subcolumn of a stored table, against reading the whole column."""

import olap

ROWS = 2_000_000
QUERIES = {
    "length": "SELECT sum(length(tags)) FROM t",
    "is null": "SELECT count(*) FROM t WHERE note IS NULL",
    "field": "SELECT sum(item.price) FROM t",
}
RULES = {"on": "", "off": "subcolumns"}


class Subcolumns:
    params = (list(QUERIES), list(RULES))
    param_names = ("query", "rule")

    def setup_cache(self):
        with olap.connect("subcolumns") as con:
            con.execute(
                "CREATE TABLE t AS SELECT range(i, i + i % 16) AS tags,"
                " CASE WHEN i % 10 > 0 THEN md5(i::VARCHAR) END AS note,"
                f" {{'name': note, 'tags': tags, 'price': i % 1000}} AS item"
                f" FROM range({ROWS}) r(i)"
            )

    def setup(self, query, rule):
        self.con = self._connect(rule)
        self.con.execute(QUERIES[query]).fetchall()

    def teardown(self, query, rule):
        self.con.close()

    def time_cached(self, query, rule):
        self.con.execute(QUERIES[query]).fetchall()

    def time_from_files(self, query, rule):
        self.con.close()
        self.con = self._connect(rule)
        self.con.execute(QUERIES[query]).fetchall()

    def _connect(self, rule):
        con = olap.connect("subcolumns", config={"threads": 2})
        con.execute(f"SET disabled_optimizers = '{RULES[rule]}'")
        return con
