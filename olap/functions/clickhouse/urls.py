"""ClickHouse's functions that take URLs apart."""

from collections.abc import Callable
from functools import partial, reduce

from olap._kernels.functions import urls as kernels
from olap._kernels.scalar import Kernel
from olap.functions.clickhouse.public_suffixes import PUBLIC_SUFFIXES
from olap.functions.clickhouse.strings import number, text
from olap.functions.implementation import Implementation, costly
from olap.functions.registry import Macro, Nulls, Overload, Topic
from olap.functions.resolution import call
from olap.functions.surroundings import require_constant
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import int64s
from olap.plan.expressions import Call, Expression
from olap.types import BIGINT, USMALLINT, VARCHAR, list_of

scalar = Topic("URLs")

_TEXTS = list_of(VARCHAR)
_URL = "'http://www.a.org:81/x?n=2&m=#top'"
_REGISTERED = declare_unspelled(
    "(registered domain)", costly(kernels.registered_domain), Nulls.PROPAGATED
)


def _of_part(kernel: Kernel, part: str) -> Callable[[Call], Implementation]:
    return costly(kernel, int64s(kernels.PART_NAMES.index(part)))


def _registered(domain: str, url: Expression) -> Expression:
    return Call(_REGISTERED, (call(domain, url), text(PUBLIC_SUFFIXES)), VARCHAR)


def _significant_label(url: Expression) -> Expression:
    return call("split_part", _registered("domainWithoutWWW", url), text("."), number(1))


def _cut_each(url: Expression, names: Expression) -> Expression:
    known = require_constant(names, "the list of parameters").value or ()
    return reduce(lambda rest, name: call("cutURLParameter", rest, text(name)), known, url)


def _encode_form(value: Expression) -> Expression:
    return call("replace", call("url_encode", value), text("%20"), text("+"))


def _decode_form(value: Expression) -> Expression:
    return call("url_decode", call("replace", value, text("+"), text(" ")))


for _name, _part, _doc, _result in (
    ("protocol", "protocol", "The scheme.", "http"),
    ("domain", "domain", "The host, if it has a dot.", "www.a.org"),
    ("domainWithoutWWW", "domain_without_www", "The host, without `www.` in front.", "a.org"),
    ("topLevelDomain", "top_level_domain", "The host's last label.", "org"),
    ("path", "path", "The path.", "/x"),
    ("pathFull", "full_path", "The path and all that follows it.", "/x?n=2&m=#top"),
    ("queryString", "query", "What lies between `?` and `#`.", "n=2&m="),
    ("fragment", "fragment", "What follows `#`.", "top"),
    ("queryStringAndFragment", "query_and_fragment", "What follows `?`.", "n=2&m=#top"),
):
    scalar(
        _name,
        overloads=[Overload((VARCHAR,), VARCHAR, _of_part(kernels.part, _part))],
        doc=_doc,
        examples={f"{_name}({_URL})": _result},
    )
for _name, _part, _what, _result in (
    ("cutWWW", "www", "`www.` before its host", "http://a.org:81/x?n=2&m=#top"),
    ("cutQueryString", "marked_query", "its query", "http://www.a.org:81/x#top"),
    ("cutFragment", "marked_fragment", "its fragment", "http://www.a.org:81/x?n=2&m="),
    (
        "cutQueryStringAndFragment",
        "marked_query_and_fragment",
        "its query and its fragment",
        "http://www.a.org:81/x",
    ),
):
    scalar(
        _name,
        overloads=[Overload((VARCHAR,), VARCHAR, _of_part(kernels.without_part, _part))],
        doc=f"The URL without {_what}.",
        examples={f"{_name}({_URL})": _result},
    )
scalar(
    "netloc",
    overloads=[Overload((VARCHAR,), VARCHAR, _of_part(kernels.part, "net_location"))],
    doc="The user, the host and the port. As in ClickHouse, without a user it runs on to the last "
    "slash, or to a `#`.",
    examples={"netloc('http://me@a.org:81/x/y')": "me@a.org:81"},
)
scalar(
    "port",
    overloads=[
        Overload((VARCHAR, BIGINT), USMALLINT, costly(kernels.port)),
        Macro((VARCHAR,), lambda url: call("port", url, number(0))),
    ],
    doc="The port; or else the second argument, or 0.",
    examples={f"port({_URL})": 81},
)
scalar(
    "cutToFirstSignificantSubdomain",
    overloads=[Macro((VARCHAR,), partial(_registered, "domainWithoutWWW"))],
    doc="The host's last two labels, or three if the two are a well-known suffix such as `co.uk`.",
    examples={"cutToFirstSignificantSubdomain('http://news.a.co.uk/')": "a.co.uk"},
)
scalar(
    "cutToFirstSignificantSubdomainWithWWW",
    overloads=[Macro((VARCHAR,), partial(_registered, "domain"))],
    doc="`cutToFirstSignificantSubdomain`, with `www` taken for a label like any other.",
    examples={"cutToFirstSignificantSubdomainWithWWW('www.co.uk')": "www.co.uk"},
)
scalar(
    "firstSignificantSubdomain",
    overloads=[Macro((VARCHAR,), _significant_label)],
    doc="The first label of `cutToFirstSignificantSubdomain`.",
    examples={"firstSignificantSubdomain('http://news.a.co.uk/')": "a"},
)
scalar(
    "extractURLParameter",
    overloads=[Overload((VARCHAR, VARCHAR), VARCHAR, costly(kernels.parameter_named))],
    doc="The value of the first parameter with this name, or an empty string.",
    examples={f"extractURLParameter({_URL}, 'n')": "2"},
)
scalar(
    "cutURLParameter",
    overloads=[
        Overload((VARCHAR, VARCHAR), VARCHAR, costly(kernels.without_parameter)),
        Macro((VARCHAR, _TEXTS), _cut_each),
    ],
    doc="The URL without the first parameter with this name, or with each of these.",
    examples={"cutURLParameter('/x?n=2&m=3', 'n')": "/x?m=3"},
)
for _name, _kernel, _setting, _doc, _pieces in (
    ("extractURLParameters", kernels.parameters, 0, "Each `name=value`.", ["n=2"]),
    ("extractURLParameterNames", kernels.parameters, 1, "The parameters' names.", ["n"]),
    (
        "URLHierarchy",
        kernels.hierarchy,
        0,
        "The URL up to each `/`, `?` and `#` after its host, and whole.",
        ["ftp://h/", "ftp://h/x?", "ftp://h/x?n=2"],
    ),
    ("URLPathHierarchy", kernels.hierarchy, 1, "`URLHierarchy` of the path.", ["/x?", "/x?n=2"]),
):
    scalar(
        _name,
        overloads=[Overload((VARCHAR,), _TEXTS, costly(_kernel, int64s(_setting)))],
        doc=_doc,
        examples={f"{_name}('ftp://h/x?n=2')": _pieces},
    )
for _name, _expand, _doc, _given, _result in (
    ("encodeURLComponent", partial(call, "url_encode"), "`url_encode`.", "a b", "a%20b"),
    ("decodeURLComponent", partial(call, "url_decode"), "`url_decode`.", "a%20b", "a b"),
    ("encodeURLFormComponent", _encode_form, "`url_encode`, with `+` for a space.", "a b", "a+b"),
    ("decodeURLFormComponent", _decode_form, "`url_decode`, with `+` for a space.", "a+b", "a b"),
):
    scalar(
        _name,
        overloads=[Macro((VARCHAR,), _expand)],
        doc=_doc,
        examples={f"{_name}('{_given}')": _result},
    )
