"""Regular text is split by masks. That must give what splitting it cell by cell does."""

import random

import pytest

from olap._kernels.csv_records import Records, Syntax, count_lines

BY_MASKS = Syntax(b",", b'"', b"", b"", is_spaced=False)
BY_CELLS = Syntax(b",", b'"', b"", b"\1", is_spaced=False)  # a comment rules the masks out
REGULAR = [b"", b" ", b"a", b"1234567", b'""', b'"a,\r\nb"', b'"a""b"', b'""""', b"x" * 70]
IRREGULAR = [b'5" disk', b'"a"b', b'"a" ', b'"open', b' "a"']


def split(text: bytes, syntax: Syntax, most_rows: int) -> tuple:
    records = Records(text, syntax, most_rows, 3)
    cells = [records.row_cells(row) for row in range(len(records.rows))]
    return records.rows.tolist(), cells, syntax.whole_records(text)


@pytest.mark.parametrize("cells", [REGULAR, REGULAR * 20 + IRREGULAR], ids=["regular", "irregular"])
def test_masks_and_cells_agree(cells):
    rng = random.Random(1)
    for _ in range(400):
        ends = [b",", b",", b",", b"\n", b"\r\n", b"\r"]
        text = b"".join(rng.choice(cells) + rng.choice(ends) for _ in range(60))
        text, most_rows = text[: rng.randrange(len(text))], rng.choice([0, 5, 100, 100])
        assert split(text, BY_MASKS, most_rows) == split(text, BY_CELLS, most_rows)
        assert count_lines(text, 0, len(text)) == len((text + b".").splitlines()) - 1
