"""For each rule, queries over the tables of `rule_data` that it rewrites, or nearly does."""

_TRUTHS = ["a > 0", "f > 0", "s = 'a'"]
# Functions of one column, with every mix of keeping order, merging values, NULLs and NaN.
_FUNCTIONS = [
    *("a + 1", "100 - a", "-a", "~a", "a * -2", "3 * a", "a * 0", "a // 2", "a // -3", "a % 3"),
    *("a / -2", "a * 1e308", "a + 0.5e0", "12 / a", "a / 0", "abs(a)", "xor(a, 5)", "hex(a)"),
    *("a::BIGINT - 1", "a::VARCHAR", "a * 1.5", "b::DOUBLE", "b / 2", "b - 1", "b::HUGEINT * 2"),
    *("d * -2", "1 - d", "-d", "d::VARCHAR", "d::INTEGER", "d + 0.001", "g + 1", "a + NULL"),
    *("-f", "f * 0", "f * 2", "f + 1", "f::VARCHAR", "1 / f", "coalesce(a, 0)", "nullif(a, 1)"),
    *("s || 'c'", "'c' || s", "concat(s, 'c')", "upper(s)", "length(s)", "s LIKE '%b%'"),
    *("ts::DATE", "ts::TIMESTAMP_S", "ts::VARCHAR", "ts + INTERVAL 1 DAY", "ts + INTERVAL 1 MONTH"),
    *("date_trunc('hour', ts)", "date_trunc('week', ts)", "year(ts)", "week(ts)", "dayofweek(ts)"),
    *("day + 1", "day::TIMESTAMP", "day::VARCHAR", "date_trunc('month', day)", "a IN (1, NULL)"),
]
_SUMMANDS = [
    *("a * 2", "a + 1", "10 - a", "-a", "(a - 3) * -2", "b * 0", "b - 1", "b::HUGEINT * 4"),
    *("a::BIGINT * 3 + 1", "d * 1.5", "d + 0.001", "1 - d", "-d", "a * 0.5", "g + 1", "a + NULL"),
    *("(b - 9223372036854775807) * 9223372036854775807", "f * 2", "b / 1e10", "a // 2", "a + b"),
]
_CONSTANTS = ["1", "-3", "0", "2.50", "9223372036854775807", "0.1e0", "NULL::INTEGER", "true"]
_CONSTANTS += ["if(a > 5, 1, 0)", "if(f > 0, 7, NULL)", "if(a > 5, 0, 1)", "if(a > 0, 0.5, 0.0)"]
_CHOICES = [
    "if(a > 0, 'zebra', 'ant')",
    "CASE WHEN f > 0 THEN 'é' WHEN a > 5 THEN '' WHEN a > 0 THEN 'z' WHEN b > 0 THEN 'é' END",
    "if(a > 0, 'a', s)",
]
_DIRECTIONS = ["", "DESC", "NULLS FIRST", "DESC NULLS FIRST"]
_ROW_SETS = ["", "GROUP BY g", "WHERE id < 0"]
_OUTER_JOINS = ["LEFT", "RIGHT", "FULL"]
_SORTED = "(SELECT * FROM t ORDER BY s DESC)"
_TOTALS = "WITH v AS (SELECT a, g, sum(b) AS n FROM t GROUP BY a, g)"
_PAIRS = "WITH v AS (SELECT t.a FROM t JOIN u ON t.g = u.g AND t.s <> u.s)"
_BY_A = "(SELECT a, sum(d) AS n FROM many GROUP BY a)"
_SCANS = [
    f"SELECT id FROM t WHERE {condition}"
    for condition in (
        *("g % 2 = 1", "g = 2", "id BETWEEN 5 AND 9", "id <> 3", "a > 10", "a IS NULL", "f > 3"),
        *("f = 0", "s = 'ab'", "s IN ('', '9')", "NOT s = 'a'", "ts > '2024-01-31'", "b < -3"),
    )
]

QUERIES = {
    "constant_folding": [
        "SELECT a > 1 + 2, f * -(0e0), f = 'nan'::DOUBLE, a + (NULL + 1), s || upper('x') FROM t"
    ],
    "boolean_identities": [
        f"SELECT {truth} {word} {constant} {word} (b > 0 {word} {constant}) FROM t"
        for truth in _TRUTHS[:2]
        for word in ("AND", "OR")
        for constant in ("true", "false", "NULL")
    ],
    "negations": ["SELECT NOT f < 1, NOT f = f, NOT NOT a > 0, NOT (a > 0 OR s IS NULL) FROM t"],
    "dead_branches": [
        "SELECT if(true, a, 1), if(NULL, 1, f), CASE WHEN a > 0 THEN 1 WHEN true THEN 2 END FROM t",
        "SELECT coalesce(NULL, a, 1, b) FROM t",
    ],
    "if_chains": [
        "SELECT if(a = 0, -1, if(10 // a > 2, 1, if(f > 0, NULL, if(s = 'a', 2, 3)))) FROM t"
    ],
    "constant_to_right": ["SELECT 1 < a, 0 >= f, 'nan'::DOUBLE > f, 'a' <> s, a = NULL FROM t"],
    "narrow_comparisons": [
        "SELECT a < 2.5, a >= -2.5, a = 2.5, a > 3e9, a <= 'nan'::DOUBLE, d > 0.005 FROM t",
        "SELECT b > 9007199254740992e0, day < TIMESTAMP '2024-01-01 01:00:00' FROM t",
    ],
    "or_factoring": [f"SELECT ({t} AND b > 0) OR (d > 0 AND {t}) FROM t" for t in _TRUTHS],
    "or_to_in": [
        "SELECT a = 1 OR b = 1 OR a IN (2, NULL), f = 0 OR f = 'nan', s = '' OR s = 'a' FROM t"
    ],
    "like_chains": [
        "SELECT s LIKE '%b%' OR s LIKE '%1_%' OR a > 5 OR s LIKE '%é%%' OR s LIKE 'A%' FROM t",
        "SELECT id FROM t WHERE NOT (s ILIKE '%A%' OR s ILIKE '%C%' OR s LIKE '%too%abc')",
    ],
    "exists_to_has": [
        f"SELECT arrayExists(x -> {test}, {items}) FROM t"
        for items, test in (
            *(("xs", test) for test in ("x = 1", "2 = x", "x = a", "x = b", "x = 1.5", "x = NULL")),
            *(("fs", test) for test in ("x = 0", "x = f", "x = 'nan'", "x = x")),
        )
    ],
    "filter_pushdown": [
        *(
            f"SELECT t.id, u.id FROM t {kind} JOIN u ON t.a = u.a AND u.f > 0 AND t.b > 0"
            " WHERE t.s IS NULL"
            for kind in _OUTER_JOINS
        ),
        "SELECT * FROM (SELECT f, count(*) FROM t GROUP BY f) WHERE 1 / f > 0",
        "SELECT * FROM (SELECT a, id, rank() OVER (PARTITION BY a ORDER BY id) FROM t) WHERE a > 0"
        " AND id > 9",
        "SELECT * FROM (SELECT a FROM t UNION ALL SELECT b FROM u) WHERE a < 2",
    ],
    "mark_to_semi": [
        f"SELECT id FROM t WHERE {column} {word} (SELECT {column} FROM u WHERE id < 3)"
        for column in ("a", "f", "g")
        for word in ("IN", "NOT IN")
    ],
    "conjunctive_form": [
        "SELECT a FROM t GROUP BY a HAVING (a > 5 AND max(f) > 0) OR (a < 0 AND sum(b) > 0)",
        "SELECT t.id, u.id FROM t LEFT JOIN u USING (a) WHERE (t.f > 0 AND u.s IS NULL) OR t.b > 1",
    ],
    "row_membership": [
        "SELECT id, (a, s) IN (SELECT a, s FROM u), (g, f) NOT IN (SELECT g, f FROM u) FROM t"
    ],
    "single_to_left": [
        "SELECT id, (SELECT sum(b) FROM u), (SELECT max(b) FROM u WHERE u.f = t.f) FROM t",
        "SELECT id, (SELECT s FROM u WHERE id > 99), (SELECT s FROM u ORDER BY id LIMIT 1) FROM t",
    ],
    "plain_equality": [
        f"SELECT t.id, u.id FROM t FULL JOIN u ON t.{left} IS NOT DISTINCT FROM u.a"
        for left in ("id", "a")
    ],
    "repeated_subqueries": [
        f"SELECT id, {subquery} FROM t WHERE a < {subquery} OR b > 0"
        for subquery in (
            "(SELECT sum(a) FROM u)",
            "(SELECT max(f) FROM u WHERE f < 1)",
            "(SELECT a FROM u WHERE id = 3)",
            "(SELECT a FROM u WHERE id = 99)",
            "(SELECT sum(a) FROM u WHERE u.g = t.g)",
            "(SELECT count(*) FROM u WHERE a > (SELECT avg(a) FROM u) - (SELECT avg(a) FROM u))",
        )
    ]
    + [
        f"{_TOTALS} SELECT (SELECT max(a) FROM v), (SELECT max(g) FROM v), (SELECT max(a) FROM v)",
        "WITH RECURSIVE r(n) AS (SELECT (SELECT count(*) FROM u) UNION ALL"
        " SELECT n + 1 FROM r WHERE n < (SELECT count(*) FROM u) + 3) FROM r",
    ],
    "outer_to_inner": [
        f"SELECT t.id, u.id FROM t {kind} JOIN u USING (a) WHERE {condition}"
        for kind in _OUTER_JOINS
        for condition in ("u.f > 0", "t.f > 0 OR u.f > 0", "coalesce(t.b, 1) > 0")
    ],
    "shared_filters": [
        f"{_TOTALS} FROM v x {kind} JOIN v y ON x.g = y.g AND {second} WHERE {first}"
        for kind in ("", "LEFT", "FULL")
        for first, second in (("x.a = 1", "y.a IS NULL"), ("x.a > 5 AND x.n > 0", "y.n < 0"))
    ],
    "or_implications": [
        f"SELECT t.id, u.id FROM t {kind} JOIN u ON (t.a = 1 AND u.f > 0) OR (t.f < 0 AND u.a > 5)"
        for kind in ("", *_OUTER_JOINS)
    ],
    "equal_columns": [
        f"SELECT t.id, u.id FROM t {kind} JOIN u ON t.{key} = u.{key} AND u.{key} >= 0"
        for kind in ("", *_OUTER_JOINS)
        for key in "af"
    ],
    "constraint_conditions": [
        f"SELECT * FROM c WHERE {condition}"
        for condition in (
            *("a > 0", "a >= 1", "a > 1", "a <> 0", "a IN (0, -1)", "a IN (0, 1)", "a < 1"),
            *("b >= a", "a = b", "a <> b", "NOT (a > 0 AND n = 1)", "a <= 0 OR b > 4"),
            *("n IN (1, 2, 3)", "n = 2", "n < 3", "n BETWEEN 1 AND 3", "s = 'z'", "s <> 'z'"),
            *("f > -1", "f > 0", "f >= -0.0", "f < 'inf'", "f <= 'nan'", "(a > 0) IS NULL"),
        )
    ],
    "constant_conditions": [
        f"SELECT t.id, u.id FROM t {kind} JOIN u ON t.a = u.a AND {constant}"
        for kind in _OUTER_JOINS
        for constant in ("true", "NULL")
    ],
    "empty_plans": [
        *(
            f"SELECT t.f, v.f FROM t {kind} JOIN (FROM u LIMIT 0) v USING (a)"
            for kind in _OUTER_JOINS
        ),
        "SELECT a NOT IN (SELECT a FROM u WHERE false), (SELECT count(*) FROM u WHERE NULL) FROM t",
    ],
    "condition_order": [
        "SELECT id FROM (FROM t LIMIT 99) WHERE s LIKE '%b%' AND f > 0 AND a <> 0 AND 10 // a > 0"
    ],
    "merge_projections": ["SELECT x * 2, y FROM (SELECT a + 1 AS x, -f AS y FROM t)"],
    "constraint_columns": [
        "SELECT length(s), b::BIGINT * 2 FROM c WHERE length(s) > 1",
        "SELECT length(s), sum(b::BIGINT * 2) FROM c GROUP BY 1",
    ],
    "unseen_sorts": [
        *(f"SELECT {call} FROM {_SORTED} GROUP BY g" for call in ("sum(b)", "avg(b)", "min(f)")),
        *(f"SELECT {call} FROM {_SORTED}" for call in ("count(f)", "list(a)", "first(id)")),
        f"SELECT f, count(*) FROM {_SORTED} GROUP BY f",
        f"SELECT sum(id) FROM (FROM {_SORTED} LIMIT 5)",
        f"SELECT id, a IN (SELECT a FROM {_SORTED}) FROM u",
    ],
    "aggregates_of_keys": [
        *(
            f"SELECT min({key}), max({key}), any_value({key}), last({key}) FROM t GROUP BY {key}"
            for key in ("a", "f", "s", "a % 3", "xs")
        ),
        "SELECT max(a) FILTER (b > 0), min(a, 2), first(coalesce(a, 7)), sum(a) FROM t GROUP BY a",
        "SELECT a, max(a), min(g) FROM t GROUP BY ROLLUP (a, g)",
    ],
    "sum_to_count": [
        f"SELECT sum({constant}), sum({constant}) FILTER (b > 2) FROM t {rows}"
        for constant in _CONSTANTS
        for rows in _ROW_SETS
    ],
    "sum_arithmetic": [
        f"SELECT sum({summand}), sum({summand}) FILTER (id = 3) FROM t {rows}"
        for summand in _SUMMANDS
        for rows in _ROW_SETS
    ],
    "monotonic_extremes": [
        f"SELECT min({each}), max({each}), max({each}) FILTER (id = 3) FROM t GROUP BY g"
        for each in _FUNCTIONS
    ],
    "picked_functions": [
        f"SELECT any_value({each}), last({each}), arg_max({each}, id), first({each} ORDER BY s, id)"
        f" FILTER (id < 3) FROM t GROUP BY g"
        for each in _FUNCTIONS
    ],
    "injective_counts": [f"SELECT count(DISTINCT {each}) FROM t" for each in _FUNCTIONS],
    "count_rows": [
        "SELECT count(1), count(id), count(NULL), count(f), count(g) FILTER (a > 0) FROM t",
        "SELECT count(u.id), count(t.id) FROM t LEFT JOIN u USING (a)",
    ],
    "duplicate_aggregates": ["SELECT count(id), count(*), count(a), count(DISTINCT a) FROM u"],
    "dependent_keys": [
        f"SELECT {keys}, count(*) FROM t GROUP BY ALL"
        for keys in ("a % 2, a, s || a, s", "f, 1 / f", "a % 4, (a % 4) // 2", "'a', 'b'")
    ],
    "injective_keys": [
        f"SELECT {each}, count(*) FROM t GROUP BY 1" for each in (*_FUNCTIONS, "(f, (s, xs))")
    ],
    "string_group_codes": [
        query
        for each in _CHOICES
        for query in (
            f"SELECT {each}, count(*) FROM t GROUP BY 1",
            f"SELECT count(DISTINCT {each}) FROM t GROUP BY g",
        )
    ],
    "nested_sorts": [
        f"SELECT id FROM {_SORTED} ORDER BY g",
        f"SELECT id FROM (SELECT id, a + 0.5 AS x FROM {_SORTED}) ORDER BY x DESC LIMIT 9",
        "SELECT id FROM (SELECT id, f FROM t ORDER BY -a OFFSET 3) ORDER BY f",
    ],
    "redundant_sort_keys": [
        *(
            f"SELECT id FROM t ORDER BY {keys}"
            for keys in (
                "a, a DESC, a % 2, s",
                "abs(f), f, 1 / f",
                "f, f DESC",
                "1 + 1",
                "a % 2, a",
            )
        ),
        "SELECT f, g, count(*) FROM t GROUP BY f, g ORDER BY g, f DESC, count(*)",
        "SELECT a, g, count(*) FROM t GROUP BY ROLLUP (a, g) ORDER BY a, g, count(*)",
    ],
    "sort_tuples": [
        f"SELECT id FROM t ORDER BY {fields} {direction}"
        for fields in ("(a, s)", "(f, (xs, pair))")
        for direction in _DIRECTIONS
    ],
    "monotonic_sort_keys": [
        *(
            f"SELECT id FROM t ORDER BY {each} {_DIRECTIONS[number % 4]} LIMIT 30"
            for number, each in enumerate(_FUNCTIONS)
        ),
        *(
            f"SELECT id FROM t ORDER BY {coarse} {first}, {fine} {second}"
            for coarse, fine in (("ts::DATE", "ts"), ("a // -3", "a"), ("year(ts)", "ts"))
            for first in _DIRECTIONS
            for second in _DIRECTIONS[:2]
        ),
    ],
    "string_sort_codes": [
        f"SELECT id, {each} AS kind FROM t ORDER BY kind {direction}"
        for each in _CHOICES
        for direction in _DIRECTIONS
    ],
    "limit_by_keys": [
        f"SELECT DISTINCT ON ({keys}) id FROM t ORDER BY id DESC"
        for keys in ("a, a, a % 2", "f, 1 / f", "f, g, f", "1 + 1, 2 + 2")
    ],
    "common_subexpressions": ["SELECT upper(s) FROM t WHERE f > 0 AND upper(s) <> 'A'"],
    "limit_pushdown": ["SELECT -f, s || 'x' FROM u LIMIT 5 OFFSET 2"],
    "top_n": [
        f"SELECT id FROM t ORDER BY {key} {direction} LIMIT 9 OFFSET 2"
        for key in "af"
        for direction in _DIRECTIONS
    ],
    "late_projection": ["SELECT -f, s || 'x' FROM t ORDER BY a DESC LIMIT 9"],
    "column_pruning": [
        "SELECT count(*) FROM (SELECT DISTINCT a, f FROM t)",
        "SELECT t.f FROM t LEFT JOIN (SELECT DISTINCT f FROM u) USING (f) LEFT JOIN u USING (a)",
    ],
    "partition_pruning": _SCANS,
    "primary_key": _SCANS,
    "column_ranges": _SCANS,
    "skip_indexes": _SCANS,
    "metadata_aggregates": [
        f"SELECT count(*), count({column}), min({column}), max({column}) FROM t"
        for column in ("a", "b", "d", "f", "s", "ts")
    ],
    "join_order": [
        f"SELECT t.id, u.id, c.n FROM u {kind} JOIN t ON t.f = u.f JOIN c ON c.a = u.a"
        for kind in ("", *_OUTER_JOINS)
    ],
    "inner_to_semi": [
        *(
            f"SELECT {outputs} FROM t JOIN u ON t.g = u.g AND t.f <> u.f"
            for outputs in (
                "DISTINCT t.a",
                "DISTINCT u.s",
                "max(t.b), count(DISTINCT t.f)",
                "count(t.a)",
            )
        ),
        f"{_PAIRS} SELECT id, a IN (FROM v) FROM u WHERE b NOT IN (FROM v WHERE a > 0)",
        f"{_PAIRS} SELECT count(*) FROM v WHERE a IN (FROM v)",
    ],
    "early_grouping": [
        f"SELECT u.s, {outputs} FROM many m {kind} JOIN u ON m.g = u.g GROUP BY ALL"
        for kind, outputs in (
            ("", "m.a % 2, count(*), count(m.f), sum(m.b), sum(m.d) FILTER (m.a > 5), min(m.a)"),
            ("", "max(m.f), count(DISTINCT m.a)"),
            ("RIGHT", "count(*)"),
            ("RIGHT", "count(m.a), sum(m.d), max(u.a), count(DISTINCT u.b)"),
            ("RIGHT", "sum(coalesce(m.a, 1))"),
            ("LEFT", "count(*) FILTER (u.a > 0), sum(m.a) FILTER (u.a > 0 AND m.a > 0)"),
            ("", "sum(if(u.a > 0, m.a, 0)), sum(if(u.b > 0, 2, m.g)), min(if(u.f > 0, m.d, NULL))"),
            ("", "count(if(u.a > 0, m.a, NULL)), count(if(u.a > 99, m.a, NULL)), sum(u.a)"),
            ("", "sum(m.a - m.b), sum(m.a * m.a), sum(m.d * m.a)"),
            ("JOIN t ON m.a = t.id", "t.s, count(*), sum(m.d)"),
            ("SEMI JOIN t ON m.a < t.a", "count(*), sum(m.d)"),
        )
    ]
    + [
        "SELECT count(*) FILTER (u.s > 'a'), sum(if(u.s = '', m.a, 0)) FROM many m JOIN u USING (g)"
    ],
    "determined_keys": [
        f"SELECT {outputs} FROM many m {kind} JOIN {table} v ON m.g = v.{key} GROUP BY {rest}"
        for outputs, kind, table, key, rest in (
            ("v.id, v.s, v.f, v.xs, m.a, count(*), max(m.f)", "", "u", "id", "ALL"),
            ("count(*), max(m.a)", "", "u", "g", "v.id, v.s"),
            ("upper(v.s), v.id + 1, sum(m.d)", "", "t", "g", "v.id, v.s HAVING sum(m.d) > 0"),
            ("v.s, v.id, count(*) AS n", "", "t", "g", "ALL ORDER BY n, v.id LIMIT 7"),
            ("v.s, v.id, count(*) AS n", "", "t", "g", "ALL ORDER BY v.s, v.id LIMIT 7"),
            ("v.id, v.s, count(*)", "LEFT", "(FROM u WHERE id > 1)", "id", "ALL"),
            ("v.id, v.s, count(m.a)", "RIGHT", "(FROM u WHERE id > 1)", "g", "ALL"),
            ("v.a, v.s, count(*)", "", "u", "g", "ALL"),
            ("v.id, v.c, count(*)", "", "(SELECT *, s || a AS c FROM u WHERE b < 2)", "g", "ALL"),
        )
    ],
    "inlined_ctes": [
        f"WITH v AS ({rows}) SELECT count(*), sum(x.a), max(y.b) FROM v x, v y {rest}"
        for rows, rest in (
            ("SELECT a, b, n FROM vast WHERE g < 3", "WHERE x.n = y.n AND x.a = 3 AND y.b > 0"),
            (
                "SELECT u.a, vast.b, n FROM vast LEFT JOIN u ON n = id"
                " UNION ALL SELECT a, b, id FROM t",
                "WHERE x.n = y.n + 1 AND x.a IS NULL AND y.n < 99",
            ),
        )
    ],
    "repeated_groupings": [
        f"FROM {_BY_A} x JOIN {_BY_A} y ON x.a = y.a + 1",
        f"FROM {_BY_A} x WHERE n > (SELECT min(n) FROM {_BY_A})",
        f"FROM {_BY_A} UNION ALL FROM {_BY_A.replace('sum', 'max')} UNION ALL FROM {_BY_A}",
    ],
    "fused_aggregates": [
        "SELECT (SELECT sum(a) FROM t), (SELECT max(f) + 1 FROM t), (SELECT count(*) FROM u)",
        "SELECT id FROM u WHERE a > (SELECT min(a) FROM t) AND b < (SELECT max(b) FROM t)",
        "FROM (SELECT count(*) x FROM t WHERE a > 0), (SELECT sum(b) y FROM t WHERE a > 1), "
        "(SELECT count(DISTINCT s) z FROM t WHERE a > 0) WHERE x > z",
        *(
            f"FROM (SELECT count(*), sum(t.d) FROM t {kind} JOIN {first} v USING (g)),"
            f" (SELECT count(DISTINCT t.s), min(v.f) FROM t {kind} JOIN {second} v USING (g))"
            for kind in ("", "LEFT")
            for first, second in (
                ("u", "(FROM u WHERE a > 5)"),
                ("(FROM u WHERE a > 0 AND b > 0)", "(FROM u WHERE a > 0 AND f > 0)"),
            )
        ),
        *(
            f"FROM (SELECT count(*), sum(t.d) FILTER (t.a > 0) FROM t JOIN u USING (g) {first}),"
            f" (SELECT count(DISTINCT t.s), min(u.f) FROM t JOIN u USING (g) WHERE {second})"
            for first in ("", "WHERE u.a > 0 AND u.b > 0")
            for second in ("u.a > 0 AND u.f > 0", "u.id < 0", "t.a > 0")
        ),
    ],
    "subcolumns": [
        "SELECT length(xs), f IS NULL, pair.x, pair.y IS NOT NULL FROM t",
        "SELECT count(u.s), sum(length(u.xs)), max(u.pair.x) FROM t LEFT JOIN u USING (a)",
    ],
}
