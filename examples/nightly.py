"""A nightly job: load the day's files, keep the latest state of each order, and export a summary.

    python examples/nightly.py FOLDER

It makes sample files in FOLDER/inbox if there are none. Running it again changes nothing, and a bad
file leaves the tables and the export as they were. Other processes can read throughout.
"""

import logging
import sys
from pathlib import Path

import olap

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (
    id BIGINT PRIMARY KEY,
    day DATE NOT NULL,
    customer VARCHAR NOT NULL,
    amount DECIMAL(12, 2) CHECK (amount >= 0),
    source VARCHAR
);
CREATE TABLE IF NOT EXISTS customers (id VARCHAR PRIMARY KEY, country VARCHAR);
"""
# Files are read in the order of their names, and of two rows with one key the last wins.
LOAD_ORDERS = """
INSERT OR REPLACE INTO orders
SELECT id, day, customer, amount, parse_filename(filename)
FROM read_csv(?, union_by_name = true, filename = true, types = {'amount': 'DECIMAL(12, 2)'})
"""
LOAD_CUSTOMERS = "INSERT OR REPLACE INTO customers SELECT id, address.country FROM read_json(?)"
SUMMARY = """
SELECT day, country, count(*) AS orders, count(DISTINCT customer) AS customers,
    sum(amount) AS revenue
FROM orders LEFT JOIN customers ON customer = customers.id
GROUP BY ALL ORDER BY ALL
"""


def run(inbox: Path, warehouse: Path, outbox: Path) -> None:
    with olap.connect(warehouse, config={"memory_limit": "1GB"}) as con:
        con.begin()
        con.execute(SCHEMA)
        con.execute(LOAD_CUSTOMERS, [str(inbox / "customers*.jsonl")])
        con.execute(LOAD_ORDERS, [str(inbox / "orders*.csv")])
        con.commit()
        options = "FORMAT parquet, PARTITION_BY (day), OVERWRITE"
        con.execute(f"COPY ({SUMMARY}) TO ? ({options})", [str(outbox)])
        con.sql(SUMMARY).show()


def make_sample_files(inbox: Path) -> None:
    files = {
        "customers.jsonl": '{"id": "ana", "address": {"country": "PE"}}\n'
        '{"id": "bo", "address": {"country": "NO"}}\n',
        "orders-01.csv": "id,day,customer,amount\n1,2024-03-01,ana,10.00\n2,2024-03-01,ana,5.00\n",
        # Another tool saved this one, and it corrects order 2.
        "orders-02.csv": "\ufeffID;Customer;Day;Amount\r\n"
        "2;ana;2024-03-01;7.50\r\n3;bo;2024-03-02;25.00\r\n",
    }
    inbox.mkdir(parents=True)
    for name, text in files.items():
        (inbox / name).write_bytes(text.encode())


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)  # merges and spills
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "nightly")
    if not (folder / "inbox").exists():
        make_sample_files(folder / "inbox")
    run(folder / "inbox", folder / "warehouse", folder / "outbox")
