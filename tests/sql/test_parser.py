"""The shape of syntax trees, and what the parser refuses."""

import pytest

from olap.errors import NotSupportedError, ProgrammingError
from olap.sql import syntax, syntax_statements
from olap.sql.parser import parse
from olap.sql.unparse import unparse
from olap.statements.depth import with_room


def command(text: str) -> syntax_statements.Command:
    (statement,) = parse(text)
    return statement.command


def expression(text: str) -> syntax.Expression:
    query = command(f"SELECT {text}")
    assert isinstance(query, syntax.Query) and isinstance(query.body, syntax.Select)
    return query.body.items[0].expression


@pytest.mark.parametrize(
    ("text", "grouped"),
    [
        ("a OR b AND NOT c", "(a OR (b AND (NOT c)))"),
        ("NOT a = b IS NULL", "(NOT ((a = b) IS NULL))"),
        ("a = b IN (c)", "(a = (b IN (c)))"),
        ("a BETWEEN b AND c AND d", "((a BETWEEN b AND c) AND d)"),
        ("a LIKE b || c + d", "(a ~~ (b || (c + d)))"),
        ("a | b & c", "((a | b) & c)"),
        ("a - b - c * d ^ e", "((a - b) - (c * (d ^ e)))"),
        ("-a ^ b", "((-(a)) ^ b)"),
        ("-a::INT", "(-(CAST(a AS INTEGER)))"),
        ("a IS DISTINCT FROM b = c", "(a IS DISTINCT FROM (b = c))"),
        ("a > ALL (SELECT 1)", "(NOT (a <= ANY(SELECT 1)))"),
        ("(a AND b) AND (c AND d)", "(a AND b AND c AND d)"),
    ],
)
def test_precedence(text: str, grouped: str) -> None:
    assert unparse(expression(text)) == grouped


def test_a_span_covers_its_expression() -> None:
    start, end = expression("f(a) + 1 AS b").span
    assert "SELECT f(a) + 1 AS b"[start:end] == "f(a) + 1"


def test_long_chains_are_flat() -> None:
    chain = expression(" OR ".join(["a"] * 5000))
    assert isinstance(chain, syntax.Logical) and len(chain.operands) == 5000
    query = command(" UNION ALL ".join(["SELECT 1"] * 5000))
    assert isinstance(query, syntax.Query) and isinstance(query.body, syntax.SetOperation)
    assert len(query.body.operands) == 5000


@pytest.mark.parametrize(
    ("before", "after"), [("(", ")"), ("(SELECT ", ")"), ("", " + 1"), ("NOT ", ""), ("[", "]")]
)
def test_nesting_has_a_limit(before: str, after: str) -> None:
    assert with_room(lambda: parse(f"SELECT {before * 990}1{after * 990}"))
    with pytest.raises(ProgrammingError, match="nested more than 1000 levels"):
        with_room(lambda: parse(f"SELECT {before * 1001}1{after * 1001}"))


def test_each_statement_numbers_its_own_parameters() -> None:
    statements = parse("; SELECT ?, ?;; SELECT ?; SELECT $Low, $low")
    assert [each.parameters for each in statements] == [{"1", "2"}, {"1"}, {"low"}]


def test_create_view() -> None:
    view = command("CREATE OR REPLACE TEMP VIEW main.v(a, b) AS SELECT 1, 2")
    assert isinstance(view, syntax_statements.CreateView)
    assert (view.name.parts, view.column_names) == (("main", "v"), ("a", "b"))
    assert (view.or_replace, view.temporary, view.if_not_exists) == (True, True, False)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("FROM t", "SELECT * FROM t"),
        ("TABLE t", "SELECT * FROM t"),
        ("SELECT a, FROM t, GROUP BY a,", "SELECT a FROM t GROUP BY (a)"),
        ("SELECT * EXCEPT (a) FROM t", "SELECT * EXCLUDE a FROM t"),
        ("SELECT 'a'\n'b'", "SELECT 'ab'"),
        ("FROM f(a = 1)", "FROM f(a := 1)"),
        ("FROM t FETCH NEXT 2 ROWS ONLY", "FROM t LIMIT 2"),
        ("DESCRIBE t", "DESCRIBE FROM t"),
        ("SET mode TO fast", "SET mode = 'fast'"),
        ("SET threads = DEFAULT", "RESET threads"),
        ("PRAGMA threads = 2", "SET threads TO 2"),
        ("SET TIME ZONE 'UTC'", "SET TimeZone = 'UTC'"),
        ("PRAGMA table_info(s.t)", "CALL pragma_table_info('s.t')"),
        ("SHOW t", "DESCRIBE t"),
        ("EXECUTE p(A := 1)", "EXECUTE p(a => 1)"),
        ("START TRANSACTION", "BEGIN"),
        ("DROP VIEW v CASCADE", "DROP VIEW v"),
    ],
)
def test_spellings(text: str, same: str) -> None:
    assert command(text) == command(same)


@pytest.mark.parametrize(
    "text",
    [
        "CREATE TABLE t (a INT REFERENCES u)",
        "CREATE TABLE t (a INT, FOREIGN KEY (a) REFERENCES u (a))",
        "CREATE TABLE t (a INT) ORDER BY a DESC",
        "CREATE TABLE t (d DATE) TTL d TO DISK 'cold'",
        "CREATE SECRET s (TYPE s3)",
        "CREATE SEQUENCE s OWNED BY t",
        "ATTACH 'f.db' (TYPE sqlite)",
        "COMMENT ON SEQUENCE s IS 'text'",
        "EXPLAIN (FORMAT json) SELECT 1",
        "SET LOCAL threads = 1",
        "COPY FROM DATABASE a TO b",
        "SELECT a COLLATE nocase FROM t",
    ],
)
def test_valid_sql_that_does_not_run(text: str) -> None:
    with pytest.raises(NotSupportedError):
        parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "SELEKT 1",
        "SELECT",
        "SELECT FROM t",
        "SELECT 1 2",
        "SELECT (1",
        "SELECT 1 +",
        "SELECT CASE END",
        "SELECT INTERVAL -1 DAY",
        "SELECT $1, $a",
        "FROM t JOIN u",
        "FROM t CROSS JOIN u ON true",
        "FROM t WHERE",
        "FROM t ORDER a",
        "CREATE VIEW v AS SELECT ?",
    ],
)
def test_invalid_sql(text: str) -> None:
    with pytest.raises(ProgrammingError, match=r"\^"):
        parse(text)


def test_every_beginning_of_a_statement_is_parsed_or_clearly_refused() -> None:
    text = (
        "WITH c(x) AS (VALUES (1), (2)) SELECT DISTINCT ON (x) t.* EXCLUDE (b), {k: l[1]}.k, #1, "
        "CASE WHEN a NOT BETWEEN 1 AND 2 THEN TRIM(BOTH 'x' FROM s) END::DECIMAL(4, 1)[] "
        "FROM c LEFT JOIN (FROM f(n := 1)) t USING (x) WHERE a = ANY (FROM u) GROUP BY 1 "
        "ORDER BY count(*) FILTER (a IS NOT NULL) DESC NULLS LAST FETCH FIRST 2 ROWS ONLY"
    )
    for length in range(1, len(text) + 1):
        try:
            assert len(parse(text[:length])) == 1
        except ProgrammingError as error:
            assert length < len(text) and "^" in str(error)
