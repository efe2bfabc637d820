"""What the kernels' sources must keep to, and no answer would show."""

import re
from pathlib import Path

SOURCES = sorted(Path(__file__).parents[2].glob("olap/_kernels/**/*.p[xy][xd]"))


def test_no_function_without_the_gil_takes_it_to_ask_for_an_error():
    asking = re.compile(r"except ?(\?|\*)[^\n:]*nogil")
    assert len(SOURCES) > 100
    assert [each.name for each in SOURCES if asking.search(each.read_text("utf-8"))] == []
