"""Make five million orders, and analyse them from memory and from a Parquet file."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import olap

ORDERS, CUSTOMERS, PRODUCTS = 5_000_000, 200_000, 2_000
COUNTRIES = ["Brazil", "Canada", "Germany", "India", "Japan", "Kenya", "Norway", "Peru"]
CATEGORIES = ["books", "clothes", "garden", "kitchen", "music", "toys"]

QUESTIONS = {
    "Which countries and categories brought the most in the last quarter?": """
        SELECT country, category, count(*) AS orders, sum(quantity * price) AS revenue
        FROM orders JOIN customers USING (customer_id) JOIN products USING (product_id)
        WHERE day >= DATE '2025-10-01' AND NOT returned
        GROUP BY country, category ORDER BY revenue DESC LIMIT 5""",
    "How many customers bought in each quarter, and how much came back?": """
        SELECT quarter(day) AS quarter, count(DISTINCT customer_id) AS customers,
               round(100 * avg(returned::INTEGER), 2) AS percent_returned
        FROM orders GROUP BY 1 ORDER BY 1""",
    "Where are the customers who spent over three times the average?": """
        WITH spending AS (
            SELECT customer_id, sum(quantity * price) AS total
            FROM orders JOIN products USING (product_id) GROUP BY customer_id)
        SELECT country, count(*) AS customers, max(total) AS highest
        FROM spending JOIN customers USING (customer_id)
        WHERE total > 3 * (SELECT avg(total) FROM spending)
        GROUP BY country ORDER BY customers DESC, country LIMIT 5""",
}


def make_shop() -> dict[str, pa.Table]:
    random = np.random.default_rng(1)
    countries = random.choice(COUNTRIES, CUSTOMERS, p=np.arange(8, 0, -1) / 36)
    prices = pa.array(random.integers(300, 20_000, PRODUCTS) / 100).cast(pa.decimal128(9, 2))
    orders = {
        "day": np.datetime64("2025-01-01") + np.sort(random.integers(0, 365, ORDERS)),
        "customer_id": (CUSTOMERS * random.random(ORDERS) ** 2).astype(np.int32),
        "product_id": random.integers(0, PRODUCTS, ORDERS, np.int32),
        "quantity": random.integers(1, 6, ORDERS, np.int16),
        "returned": random.random(ORDERS) < 0.04,
    }
    customers = {"customer_id": np.arange(CUSTOMERS, dtype=np.int32), "country": countries}
    products = {
        "product_id": np.arange(PRODUCTS, dtype=np.int32),
        "category": random.choice(CATEGORIES, PRODUCTS),
        "price": prices,
    }
    tables = {"orders": orders, "customers": customers, "products": products}
    return {name: pa.table(columns) for name, columns in tables.items()}


def answer(con: olap.Connection, question: str, sql: str) -> None:
    start = time.perf_counter()
    result = con.execute(sql)
    print(f"\n{question}  ({(time.perf_counter() - start) * 1000:.0f} ms)")
    result.show()


def main() -> None:
    shop = make_shop()
    print(f"{ORDERS:,} orders from {CUSTOMERS:,} customers, as Arrow tables.")
    with olap.connect() as con, tempfile.TemporaryDirectory() as folder:
        for name, table in shop.items():
            con.register(name, table)
        for question, sql in QUESTIONS.items():
            answer(con, question, sql)

        path = Path(folder, "orders.parquet")
        pq.write_table(shop["orders"], path, row_group_size=131_072)
        con.unregister("orders")
        con.execute(f"CREATE VIEW orders AS FROM '{path}'")
        first = next(iter(QUESTIONS.values()))
        answer(con, "The first question again, with the orders in a Parquet file", first)


if __name__ == "__main__":
    main()
