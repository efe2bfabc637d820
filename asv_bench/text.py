"""Functions over half a million URLs and small JSON documents."""

ROWS = 500_000
WORDS = ("timeout", "refused", "denied", "page-77", "overflow", "invalid")

EXPRESSIONS = {
    "like_any": f"like_any(url, {', '.join(repr(f'%{word}%') for word in WORDS)})",
    "domain": "length(domain(url))",
    "url_parameter": "length(extractURLParameter(url, 'ref'))",
    "city_hash": "cityHash64(url) % 10",
    "json_valid": "isValidJSON(doc)",
    "json_number": "JSONExtractInt(doc, 'user', 'id')",
    "json_array": "length(JSONExtract(doc, 'scores', 'Array(Float64)'))",
}
EVENTS = """
SELECT
    concat('https://www.site', number % 1000, '.org/page-', number, '?n=1&ref=', number) AS url,
    concat('{"url": "', url, '", "scores": [1.5, 2, 30], "user": {"id": ', number, '}}') AS doc
"""


class Text:
    param_names = ("function",)
    params = (list(EXPRESSIONS),)

    def setup(self, _):
        import olap  # not at the top, where it would fix the kernels' instruction set

        self.con = olap.connect(dialect="clickhouse")
        self.con.register("events", self.con.sql(f"{EVENTS} FROM numbers({ROWS})").to_arrow_table())

    def time_function(self, function):
        self.con.sql(f"SELECT sum({EXPRESSIONS[function]}) FROM events").fetchall()
