"""Write `families.py` from the declarations: python -m olap.functions.indexing"""

import pkgutil
import textwrap
from pathlib import Path

from olap import functions
from olap.functions import families
from olap.functions.declared import NAMES_BY_FAMILY, precedence
from olap.late import load

_HEAD = '''"""The names that each module declares. Made by `python -m olap.functions.indexing`.

That keeps the order of the modules, which breaks ties between their overloads of one name.
"""

FAMILIES = {
'''


def index_text() -> str:
    modules = pkgutil.walk_packages(functions.__path__, f"{functions.__name__}.")
    known = {load(each.name).__name__.removeprefix(f"{functions.__name__}.") for each in modules}
    text = _HEAD
    for family in sorted(sorted(known & NAMES_BY_FAMILY.keys()), key=precedence):
        names = " ".join(sorted(NAMES_BY_FAMILY[family]))
        lines = textwrap.wrap(names, 92, break_on_hyphens=False)
        body = "".join(f"        {line}\n" for line in lines)
        text += f'    "{family}": """\n{body}    """,\n'
    return text + "}\n"


if __name__ == "__main__":
    Path(families.__file__).write_text(index_text(), "utf-8")
