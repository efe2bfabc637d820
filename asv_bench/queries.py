"""Whole queries over a small star schema, from text to Arrow, on all cores."""

import numpy as np
import pyarrow as pa

SALES, CUSTOMERS = 3_000_000, 100_000

QUERIES = {
    "constant": "SELECT 42",
    "filtered sum": """
        SELECT sum(price * quantity) FROM sales
        WHERE day BETWEEN DATE '2024-03-01' AND DATE '2024-05-31' AND quantity > 5""",
    "report": """
        SELECT region, date_trunc('month', day) AS month, sum(price * quantity), count(*)
        FROM sales JOIN customers ON customer = id GROUP BY ALL ORDER BY ALL""",
    "best customers": """
        SELECT customer, count(DISTINCT day), sum(price) AS spent
        FROM sales GROUP BY customer ORDER BY spent DESC LIMIT 20""",
    "correlated": """
        SELECT count(*) FROM sales s JOIN customers ON customer = id
        WHERE region = 'north'
          AND price > (SELECT 1.5 * avg(price) FROM sales WHERE customer = s.customer)""",
}


class Queries:
    param_names = ("query",)
    params = (list(QUERIES),)

    def setup(self, _):
        import olap  # not at the top, where it would fix the kernels' instruction set

        random = np.random.default_rng(0)
        sales = {
            "customer": random.integers(0, CUSTOMERS, SALES),
            "day": np.datetime64("2024-01-01") + random.integers(0, 366, SALES),
            "price": pa.array(random.integers(1, 999, SALES, "int16")).cast(pa.decimal128(9, 2)),
            "quantity": random.integers(1, 10, SALES, "int32"),
        }
        regions = random.choice(["north", "east", "south", "west"], CUSTOMERS)
        self.con = olap.connect()
        self.con.register("sales", pa.table(sales))
        self.con.register("customers", pa.table({"id": np.arange(CUSTOMERS), "region": regions}))

    def time_query(self, query):
        self.con.sql(QUERIES[query]).to_arrow_table()
