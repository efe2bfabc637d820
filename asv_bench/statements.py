"""Sequences, prepared statements and Python functions."""

import tempfile

import pyarrow.compute as pc

ROWS = 5_000_000


class Statements:
    def setup(self):
        import olap

        self.folder = tempfile.TemporaryDirectory()
        self.con = olap.connect(self.folder.name)
        self.con.execute("CREATE SEQUENCE ids; PREPARE next AS SELECT ? + 1")
        self.con.create_function("by_batch", pc.negate, [int], int, type="arrow")
        self.con.create_function("by_row", abs, [int], int)

    def teardown(self):
        self.con.close()
        self.folder.cleanup()

    def time_one_value_of_a_sequence(self):
        self.con.execute("SELECT nextval('ids')")

    def time_many_values_of_a_sequence(self):
        self.con.execute("SELECT sum(nextval('ids')) FROM range(?)", [ROWS])

    def time_prepared_statement(self):
        self.con.execute("EXECUTE next(1)")

    def time_function_of_batches(self):
        self.con.execute("SELECT sum(by_batch(range)) FROM range(?)", [ROWS])

    def time_function_of_rows(self):
        self.con.execute("SELECT sum(by_row(range)) FROM range(?)", [ROWS // 20])
