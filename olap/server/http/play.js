// Invariant: whatever comes from the server reaches the page as a text node, and no value is ever
// read as a number, which would round those of 64 bits.
"use strict";

const FORMAT = "TabSeparatedWithNamesAndTypes";
const MOST_ROWS = 1000;
const MOST_CELLS = 50_000;
const MOST_CHARACTERS = 8_000_000;
const SHOWN_CHARACTERS = 120; // of a cell, until it is clicked
const MOST_COLOURED = 50_000;
const ESCAPES = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", 0: "\0" };
const NUMERIC = /^(LowCardinality\()?(Nullable\()?(U?Int|Float|Decimal)/;
const NESTED = /^(Array|Tuple|Map)\(/;
const TOKENS = new RegExp(
  [
    /(--.*|\/\*[^]*?(?:\*\/|$))/,
    /('(?:[^'\\]|\\[^])*'?)/,
    /(\b\d+(?:\.\d+)?(?:e[+-]?\d+)?\b)/,
    /(`[^`]*`|"[^"]*"|\w+)/,
  ].map((each) => each.source).join("|"),
  "gi",
);
const KEYWORDS = new Set(
  `ALL ALTER ANALYZE AND ANTI ARRAY AS ASC ASOF BETWEEN BY CASE CREATE CROSS DELETE DESC DESCRIBE
  DISTINCT DROP ELSE END ENGINE EXCEPT EXISTS EXPLAIN FILL FINAL FORMAT FROM FULL GROUP HAVING IN
  INNER INSERT INTERSECT INTERVAL INTO IS JOIN LEFT LIKE LIMIT NOT NULL OFFSET ON OR ORDER OUTER
  OVER PARTITION PREWHERE RIGHT SELECT SEMI SET SETTINGS SHOW TABLE THEN TOTALS UNION UPDATE USING
  VALUES VIEW WHEN WHERE WITH`.split(/\s+/),
);

const $ = (id) => document.getElementById(id);
const editor = $("query");
let running = null; // the AbortController of the query under way
let tables = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const duration = (ms) => (ms < 1000 ? `${ms.toFixed(1)} ms` : `${(ms / 1000).toFixed(2)} s`);
const quoted = (name) =>
  /^[a-z_]\w*$/i.test(name) && !KEYWORDS.has(name.toUpperCase())
    ? name
    : `\`${name.replace(/[`\\]/g, "\\$&")}\``;

// Asking the server

function authorization() {
  const bytes = new TextEncoder().encode(`${$("user").value}:${$("password").value}`);
  return `Basic ${btoa(String.fromCharCode(...bytes))}`;
}

// Reads no further than `mostLines`. Hanging up then cancels the query.
async function ask(query, mostLines, signal) {
  const response = await fetch(`./?default_format=${FORMAT}`, {
    method: "POST",
    headers: { Authorization: authorization() },
    body: query,
    credentials: "omit",
    signal,
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  const header = (name) => response.headers.get(`X-ClickHouse-${name}`);
  const reader = response.body.pipeThrough(new TextDecoderStream("utf-8", { ignoreBOM: true })).getReader();
  let text = "";
  let lines = 0;
  let isWhole = false;
  try {
    while (!isWhole && lines <= mostLines && text.length < MOST_CHARACTERS) {
      const { value = "", done } = await reader.read();
      [text, lines, isWhole] = [text + value, lines + value.split("\n").length - 1, done];
    }
  } catch (error) {
    if (signal?.aborted) throw error;
    text += `\r\n__exception__\r\n${header("Exception-Tag")}\r\nThe connection broke.\n`;
  }
  const failure = text.split(`\r\n__exception__\r\n${header("Exception-Tag")}\r\n`)[1];
  if (failure) throw new Error(failure.replace(/\n\d+ \w+\r\n__exception__\r\n$/, "").trim());
  reader.cancel().catch(() => {});
  return { text, isWhole, format: header("Format"), summary: JSON.parse(header("Summary")) };
}

// A cell is a string, or null. What is nested keeps its escapes, as in SQL.
function parse(text) {
  const unescaped = (cell) => cell.replace(/\\(.)/g, (_, letter) => ESCAPES[letter] ?? letter);
  const [head = "", kinds = "", ...lines] = text.split("\n").slice(0, -1);
  const [names, types] = [head, kinds].map((line) => line.split("\t").map(unescaped));
  const cellOf = (cell, at) => (cell === "\\N" ? null : NESTED.test(types[at]) ? cell : unescaped(cell));
  const rows = lines.map((line) => line.split("\t").map(cellOf));
  // An empty line comes before the totals, but is a value in a lone column of text.
  const hasTotals = lines.at(-2) === "" && (types.length > 1 || !/String|Enum/.test(types[0]));
  return { names, types, totals: hasTotals ? rows.splice(-2)[1] : null, rows };
}

// Results

function cell(value, type) {
  const made = element("td", NUMERIC.test(type) ? "numeric" : "", value?.slice(0, SHOWN_CHARACTERS) ?? "NULL");
  if (value === null) made.classList.add("null");
  if (value?.length > SHOWN_CHARACTERS) {
    made.classList.add("cut");
    made.onclick = () => {
      made.classList.remove("cut");
      made.textContent = value;
      made.onclick = null;
    };
  }
  return made;
}

function resultTable({ names, types, rows, totals }) {
  const line = (label, row) =>
    element("tr", "", element("th", "", label), ...row.map((value, at) => cell(value, types[at])));
  const titles = names.map((name, at) => {
    const title = element("th", NUMERIC.test(types[at]) ? "numeric" : "", name, element("div", "type", types[at]));
    title.title = types[at];
    return title;
  });
  return element(
    "table",
    "",
    element("thead", "", element("tr", "", element("th", ""), ...titles)),
    element("tbody", "", ...rows.map((row, at) => line(String(at + 1), row))),
    element("tfoot", "", ...(totals ? [line("Totals", totals)] : [])),
  );
}

function planTable(lines) {
  const steps = lines.map((line) => {
    const [, label, rows, time] = line.match(/^ {2}(.*) {2}\(([\d,]+) rows, (-?[\d,.]+) ms\)$/) ?? [];
    return { line, label, rows, time, ms: Math.max(Number(time?.replaceAll(",", "") ?? 0), 0) };
  });
  const total = steps.reduce((sum, step) => sum + step.ms, 0) || 1;
  const rows = steps.map(({ line, label, rows, time, ms }) => {
    if (label === undefined) {
      const whole = element(/^\S/.test(line) ? "th" : "td", "", line);
      whole.colSpan = 5;
      return element("tr", "", whole);
    }
    const [, operator, details] = label.match(/^(\s*\S*)(.*)$/);
    const bar = element("div", "bar");
    bar.style.width = `${(100 * ms) / total}%`;
    return element(
      "tr",
      "operator",
      element("td", "", element("span", "keyword", operator), details),
      element("td", "numeric", rows),
      element("td", "numeric", `${time} ms`),
      element("td", "", bar),
      element("td", "numeric", `${Math.round((100 * ms) / total)}%`),
    );
  });
  const titles = [["", "Operator"], ["numeric", "Rows"], ["numeric", "Time"], ["", "Share"], ["", ""]];
  const head = element("tr", "", ...titles.map((title) => element("th", ...title)));
  return element("table", "plan", element("thead", "", head), element("tbody", "", ...rows));
}

// Returns what to say of it.
function show({ text, isWhole, format, summary }) {
  const put = (shown) => $("output").replaceChildren(shown);
  if (format === null) {
    put(element("p", "hint", "Done."));
    listTables();
    return summary.written_rows === "0" ? "Done" : `${counted(Number(summary.written_rows), "row")} written`;
  }
  if (format !== FORMAT) {
    put(element("pre", "", text.slice(0, MOST_CELLS * 4)));
    return isWhole && text.length <= MOST_CELLS * 4 ? format : `The start of the ${format}`;
  }
  const result = parse(text);
  if (result.names.join() === "explain" && result.rows.some(([line]) => line?.endsWith(" ms)"))) {
    put(planTable(result.rows.map(([line]) => line ?? "")));
    return "Profiled";
  }
  const most = Math.min(MOST_ROWS, Math.ceil(MOST_CELLS / result.names.length));
  const rows = result.rows.slice(0, most);
  put(resultTable({ ...result, rows }));
  const isAll = isWhole && rows.length === result.rows.length;
  return isAll ? counted(rows.length, "row") : `The first ${counted(rows.length, "row")}; there are more`;
}

function setRunning(controller) {
  running = controller;
  $("run").disabled = $("profile").disabled = controller !== null;
  $("cancel").disabled = controller === null;
}

async function run(prefix = "") {
  const query = editor.value.slice(editor.selectionStart, editor.selectionEnd).trim() || editor.value;
  if (running || !query.trim()) return;
  setRunning(new AbortController());
  const start = performance.now();
  const tell = (what) => ($("status").value = `${what} · ${duration(performance.now() - start)}`);
  const clock = setInterval(tell, 100, "Running");
  $("error").hidden = true;
  try {
    const answer = await ask(prefix + query, MOST_ROWS + 4, running.signal);
    const took = duration(performance.now() - start);
    $("status").value = `${show(answer)} · ${took}`;
    $("output").scrollTo(0, 0);
  } catch (error) {
    $("output").replaceChildren();
    $("error").textContent = error.message;
    $("error").hidden = running.signal.aborted;
    tell(running.signal.aborted ? "Cancelled" : "Failed");
  } finally {
    clearInterval(clock);
    setRunning(null);
  }
}

const profile = () => run("EXPLAIN ANALYZE ");

// Tables

async function listTables() {
  const rowsOf = async (query) => parse((await ask(query, Infinity)).text).rows;
  try {
    const [[user, current]] = await rowsOf("SELECT currentUser(), currentDatabase()");
    const columns = await rowsOf(
      "SELECT database, table, name, type FROM system.columns " +
        "WHERE lower(database) NOT IN ('system', 'information_schema') ORDER BY 1, 2, position",
    );
    const opened = new Set(tables.filter((table) => table.isOpen).map((table) => table.path));
    const pathOf = ([database, table]) => (database === current ? "" : `${quoted(database)}.`) + quoted(table);
    tables = [...Map.groupBy(columns, pathOf)].map(([path, own]) => ({
      path,
      database: own[0][0],
      name: own[0][1],
      columns: own.map((each) => each.slice(2)),
      isOpen: opened.has(path),
    }));
    $("server").textContent = `${user} at ${location.host}`;
    drawTables();
  } catch (error) {
    tables = [];
    $("server").textContent = "Not connected";
    $("tables").replaceChildren(element("p", "hint", error.message));
  }
}

function drawTables() {
  const sought = $("filter").value.toLowerCase();
  const has = (name) => name.toLowerCase().includes(sought);
  const found = tables.filter((table) => has(table.name) || table.columns.some(([name]) => has(name)));
  const parts = [...Map.groupBy(found, (table) => table.database)].flatMap(([database, own]) => [
    element("h2", "", database),
    ...own.map((table) => tableEntry(table, !has(table.name))),
  ]);
  const nothing = element("p", "hint", tables.length ? "Nothing has this name." : "There are no tables.");
  $("tables").replaceChildren(...(parts.length ? parts : [nothing]));
}

function tableEntry(table, showsColumns) {
  const preview = element("button", "", "Rows");
  preview.onclick = () => {
    editor.select();
    insert(`SELECT * FROM ${table.path} LIMIT 100`);
    run();
  };
  const columns = table.columns.map(([name, type]) => {
    const column = element("button", "column", element("span", "", name), element("span", "type", type));
    column.title = `${name} ${type}`;
    column.onclick = () => insert(quoted(name));
    return column;
  });
  const entry = element("details", "", element("summary", "", element("span", "", table.name), preview), ...columns);
  entry.open = table.isOpen || showsColumns;
  entry.ontoggle = () => (table.isOpen = entry.open);
  return entry;
}

// The editor: a transparent text area over a coloured copy of its text.

// Unlike setting the value, this can be undone.
function insert(text) {
  editor.focus();
  document.execCommand("insertText", false, text);
}

function colour() {
  const text = editor.value;
  const parts = [];
  let done = 0;
  for (const token of text.slice(0, MOST_COLOURED).matchAll(TOKENS)) {
    const [whole, comment, string, number] = token;
    const keyword = KEYWORDS.has(whole.toUpperCase()) && "keyword";
    const kind = (comment && "comment") || (string && "string") || (number && "number") || keyword;
    if (!kind) continue;
    parts.push(text.slice(done, token.index), element("span", kind, whole));
    done = token.index + whole.length;
  }
  $("coloured").replaceChildren(...parts, `${text.slice(done)}\n`);
  editor.onscroll();
}

editor.onscroll = () => $("coloured").scrollTo(editor.scrollLeft, editor.scrollTop);
editor.oninput = () => {
  colour();
  sessionStorage.query = editor.value.slice(0, MOST_COLOURED * 10);
};
document.onkeydown = (event) => {
  if (event.key === "Escape") running?.abort();
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.shiftKey ? profile() : run();
};
$("run").onclick = () => run();
$("profile").onclick = profile;
$("cancel").onclick = () => running?.abort();
$("filter").oninput = drawTables;
$("login").onsubmit = (event) => {
  event.preventDefault();
  listTables();
};

editor.value = sessionStorage.query ?? "";
colour();
listTables();
