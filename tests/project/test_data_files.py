import json
import random
from decimal import Decimal
from uuid import UUID

import duckdb
import pytest

from napkin_core.common.yaml.document import read_document
from napkin_core.diagnostics import InputError, Place
from napkin_core.project.data_files.duckdb_reader import duckdb_query
from napkin_core.project.data_files.reader import inline_rows, read_rows
from napkin_core.sql.dialects.postgres import POSTGRES
from napkin_core.sql.duckdb_dialect import DUCKDB
from napkin_core.sql.types.columns import Column, Shape
from napkin_core.sql.types.sql_type import UNKNOWN, in_duckdb
from sql_types import type_of


def shape_of(is_open=False, **types):
    return Shape(tuple(Column(n, type_of(t), False) for n, t in types.items()), is_open)


PRICES = shape_of(id="int", name="text", price="decimal(8,2)")
PRICE_ROWS = [(1, "Zoë", Decimal("2.50")), (2, None, Decimal("3.00"))]


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        yield connection.execute("SET TimeZone = 'Asia/Tokyo'")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="rows.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def rows_of(path, shape=PRICES, **options):
    return list(read_rows(path, shape, DUCKDB, Place(path), **options).rows)


def refusal_of(path, shape=PRICES):
    with pytest.raises(InputError) as raised:
        rows_of(path, shape)
    return raised.value.diagnostics[0]


def native_rows(database, path, shape=PRICES):
    """None where the file is left to the slow reader."""
    try:
        query = duckdb_query(path, shape, DUCKDB, Place(path))
        result = query and database.execute(query)
        rows = result and result.fetchall()
    except (InputError, duckdb.InvalidInputException, duckdb.ConversionException):
        return None
    if result:
        declared = [(c.name, duckdb.sqltype(in_duckdb(c.type, DUCKDB))) for c in shape.columns]
        assert [described[:2] for described in result.description] == declared
    return rows


@pytest.mark.parametrize(
    "text",
    [
        "id,name,price\n1,Zoë,2.50\n2,,3",
        "\ufeffid;name;price\r\n1;Zoë;2,50\r\n2;;3\r\n",
        '\ufeff"id","name","price"\n"1","Zoë","2.5"\n"2",,"3"\n',
        "id\tname\tprice\r1\tZoë\t2.5\r2\t\t3\r",
        " Price |ID|NAME\n2.5|1|Zoë\n3|2|\n",
        "sep=;\nid;name;price\n1;Zoë;2,5\n2;;3\n",
        "Prices, by name\n\n,,\nid,name,price\n1,Zoë,2.5\n\n,,\n2,,3\n\n",
        "id,name,price,,\n1,Zoë,2.5,,\n2,,3,,\n",
        "id,name,price\n1,Zoë,2.5,\n2,,3,\n",
    ],
)
def test_csv_as_spreadsheets_save_it_gives_the_same_rows_both_ways(database, saved, text):
    path = saved(text, "id=7/it's [a]*?.CSV")
    saved("id,name,price\n9,decoy,9\n", "id=7/it's ab.CSV")
    assert rows_of(path) == native_rows(database, path) == PRICE_ROWS


def test_spaces_after_separators_are_layout_when_the_header_has_them_too(database, saved):
    path = saved('id, name, price\n1, Zoë,  2.5\n2, , 3\n3, " a, b",\n')
    assert rows_of(path) == [*PRICE_ROWS, (3, " a, b", None)]
    assert native_rows(database, path) is None


@pytest.mark.parametrize("text", ["s\r\na\r b\r\n", "Title\r\n\rs\ra\r b"])
def test_mixed_line_endings_lose_nothing(database, saved, text):
    assert rows_of(saved(text), shape_of(s="text")) == [("a",), (" b",)]
    assert native_rows(database, saved(text), shape_of(s="text")) is None


def test_text_is_kept_and_only_an_empty_cell_is_null(database, saved):
    path = saved('id,s\n1,\n2,""\n3,null\n4,NA\n5,00420\n6,"a\r\n""b"","\n7, x \n8,"\n"\n')
    shape = shape_of(id="int", s="text")
    expected = list(enumerate([None, "", "null", "NA", "00420", 'a\r\n"b",', " x ", "\n"], 1))
    assert rows_of(path, shape) == native_rows(database, path, shape) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "id,name,price\n"), ("a.json", "[]"), ("a.yml", "[]")],
)
def test_a_file_may_have_no_rows(saved, name, text):
    table = read_rows(saved(text, name), PRICES, DUCKDB, Place(name))
    assert (table.columns, list(table.rows)) == (list(PRICES.columns), [])


HEADER = "id,name,price\n"


@pytest.mark.parametrize(
    ("suffix", "content", "where", "words"),
    [
        ("csv", HEADER + '1,"a\nb",2\n3,4,5,6\n', "bad-data-file:4:1", "4 cells"),
        ("csv", HEADER + "1,a,2\n1,a,2,\n", "bad-data-file:3:1", "4 cells"),
        ("csv", HEADER + '1,"",2\n1,a,2,\n', "bad-data-file:3:1", "4 cells"),
        ("csv", HEADER + "1,a\n", "bad-data-file:2:1", "2 cells"),
        ("csv", HEADER + '1,"a,2\n2,b,3\n', "bad-data-file:2:3", "never closed"),
        ("csv", HEADER + '1,"5" pipe",2\n', "bad-data-file:2:6", "closing quote"),
        ("csv", HEADER + '1,"a\nb",2.555\n', "bad-cell:3:4", "2 decimals"),
        ("csv", HEADER + '1,"a" "b",2\n', "bad-data-file:2:6", "closing quote"),
        ("csv", HEADER + "NA,a,2\n", "bad-cell:2:1", "NULL is an empty cell"),
        ("csv", "id;name;price\n1;a;1,230\n", "bad-cell:2:5", "thousands or decimals"),
        ("csv", "id;name;price\n1.000;a;1\n", "bad-cell:2:1", "thousands or decimals"),
        ("csv", "id;name;price\n1;a;2,5\n1;a;1.200\n", "bad-cell:3:5", "decimal comma"),
        ("csv", "id,name,prise\n", "unknown-column:1:9", 'did you mean "price"'),
        ("csv", "id,name\n", "bad-data-file:1:1", 'no column "price"'),
        ("csv", "id,name,price,ID\n", "bad-data-file:1:15", "given twice"),
        ("csv", ",id,name,price\n0,1,a,2\n", "bad-data-file:2:1", "no name"),
        ("csv", "", "bad-data-file:1:1", "empty"),
        ("csv", HEADER.encode("utf-16"), "unreadable-file:1:1", "UTF-16"),
        ("csv", HEADER.encode("utf-16-le"), "unreadable-file:1:1", "UTF-16"),
        ("csv", (HEADER + "1,Zoë,2").encode("latin-1"), "unreadable-file:2:1", "Latin-1"),
        ("json", '[{"id": 1},\n {"id": 2,}]', "bad-data-file:2:", "not valid JSON"),
        ("json", '[{"id": 1},\n 2]', "bad-data-file:2:1", "must be a map"),
        pytest.param("json", "[" * 500_000, "bad-data-file:1:1", "too deeply", id="deep"),
        ("jsonl", '{"id": 1, "name": "a"}', "bad-data-file:1:1", 'no column "price"'),
        ("jsonl", '{"id": 1, "id": 2}', "bad-data-file:1:1", "given twice"),
        ("jsonl", '{"id":1,"name":"","price":1}\n{"nam":1}', "unknown-column:2:1", '"name"'),
        ("yaml", "- {id: 1, name: a}\n- {price: abc}", "bad-cell:2:11", "not a number"),
        ("yaml", "id: 1", "bad-data-file:1:1", "not a list"),
        ("parquet", "id,name", "bad-data-file:1:1", "as Parquet"),
        ("xlsx", "", "bad-data-file:1:1", ".csv"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_fault_is_located_and_never_loaded(database, saved, suffix, content, where, words):
    path = saved(content, f"rows.{suffix}")
    found = refusal_of(path)
    assert f"{found.code}:{found.place.line}:{found.place.column}".startswith(where)
    assert words in f"{found.message} {found.hint}"
    assert native_rows(database, path) is None


def test_a_missing_file_is_reported_where_it_is_named(saved):
    spec = Place(saved("", "spec.yaml"), 7)
    with pytest.raises(InputError) as raised:
        read_rows(saved(HEADER).with_name("row.csv"), PRICES, DUCKDB, spec)
    (found,) = raised.value.diagnostics
    assert (found.code, found.place, found.hint) == (
        "missing-file",
        spec,
        'did you mean "rows.csv"?',
    )


@pytest.mark.parametrize(("name", "form"), [("a.json", "[{},\n{}]"), ("a.ndjson", "{}\r\n\r\n{}")])
def test_json_numbers_keep_their_digits_and_an_absent_key_is_null(saved, name, form):
    text = form.format('{"n": 9007199254740993}', '{"D": 12345678901234567.89, "s": 1.10}')
    rows = rows_of(saved("\ufeff" + text, name), shape_of(n="bigint", d="decimal(20,2)", s="text"))
    assert rows == [(9007199254740993, None, None), (None, Decimal("12345678901234567.89"), "1.10")]


def test_inline_rows_are_sparse_and_keep_their_text(saved):
    words = ["NO", "off", "0420", "12:30:00", "1.10", "1e3", "2025-01-05", "TRUE", "true"]
    rows = read_document(saved("".join(f"- name: {word}\n" for word in words), "spec.yaml"))
    table = inline_rows(rows, PRICES, DUCKDB)
    assert [column.name for column in table.columns] == ["name"]
    assert list(table.rows) == [(word,) for word in words]


def test_an_unknown_field_is_reported_at_its_cell(saved):
    rows = read_document(saved("- size: {}\n- size: {hight: 2}", "spec.yaml"))
    with pytest.raises(InputError) as raised:
        list(inline_rows(rows, shape_of(size="struct(height int)"), DUCKDB).rows)
    (found,) = raised.value.diagnostics
    assert (found.code, found.place[1:3]) == ("unknown-field", (2, 9))
    assert found.hint == 'did you mean "height"?'


def test_an_open_shape_ignores_other_columns_in_a_load_and_adds_them_to_a_fixture(saved):
    path, shape = saved("note,id\n007,1\n"), shape_of(is_open=True, id="int")
    assert rows_of(path, shape) == [(1,)]
    table = read_rows(path, shape, DUCKDB, Place(path), is_sparse=True)
    assert (table.columns[1][:2], list(table.rows)) == (("note", UNKNOWN), [(1, "007")])


def test_names_that_differ_only_in_case_are_kept_apart(saved):
    path, shape = saved("A,a\n1,2\n"), Shape((Column("a"), Column("A")))
    assert list(read_rows(path, shape, POSTGRES, Place(path)).rows) == [("2", "1")]
    with pytest.raises(InputError, match="could mean any of a, A"):
        read_rows(saved(" a\n"), shape, POSTGRES, Place(path), is_sparse=True)


def test_rows_come_before_the_end_of_the_file_is_read(saved):
    path = saved((HEADER + "1,a,2\n" * 20_000).encode() + b"\xff")
    rows = read_rows(path, PRICES, DUCKDB, Place(path)).rows
    assert next(rows) == (1, "a", 2)
    with pytest.raises(InputError, match="not UTF-8"):
        list(rows)


# For each type, plain values and then odd ones.
CELLS = {
    "int": ("0 -7 2147483647 3.0", "007 2.6 12_34 0x1F 1e3 +4 2147483648 1.000 1,234 NA -"),
    "utinyint": ("0 255", "-0 -1 256 0.0 -0.0"),
    "decimal(6,2)": ("1.5 -9999.99 3 1.500", "1.005 10000 1e2 1e-3 .5 5. 2,50 1_0 -0.00 nan"),
    "double": ("0.1 -2.5e-7 3 123456.789012345678", "1e999 1e-999 inf 1_0.5 1,5 0x10 1e 1.234"),
    "float": ("0.1 16777217", "1e39 1e-60 3.4028235e38"),
    "boolean": ("true false", "TRUE False t Y no 1 0 on 2 yeſ"),  # noqa: RUF001
    "text": ("a é null 1.10", "' \\ #x \\N 1e3 true \0"),
    "varchar(3)": ("abc ééé", "abcd 👍🏽👍🏽"),
    "date": ("2024-02-29", "2023-02-29 0000-01-01 2024-1-5 2024-01-05T09:00 03/04/2024 epoch"),
    "time": ("09:30:00 23:59:59.999999", "24:00:00 9:30 09:30:00+02 09:30:00.0000001"),
    "timestamp": (
        "2024-01-05T09:30:00 2024-01-05 9999-12-31T23:59:59.5Z",
        "2024-01-05T09:30:00+09 2024-01-05T24:00:00 2024-01-05T09:30:00.1234567 infinity",
    ),
    "timestamptz": (
        "2024-01-05T09:30:00 2024-01-05T09:30:00.25-03:30 2024-01-05T09:30:00Z 2024-01-05",
        "2024-01-05T09:30:00+0900 2024-01-05T09:30:00+25 2024-01-05T09:30:60",
    ),
    "uuid": (str(UUID(int=255)), f"{'A' * 32} abc"),
}
NESTED = {
    "int[]": ("[1,null] []", '[2.6] [1,] ["1"] 1 [[1]]'),
    "struct(w int, h text)": (
        '{"w":1} {"h":"x","w":2}',
        '{"hh":1} {"W":1} {"w":1,"w":2} {"h":1.10}',
    ),
}
DAMAGE = [
    '"',
    '""',
    ",",
    ";",
    "\n",
    "\r\n",
    "\r",
    " ",
    "  ",
    "\t",
    "\\",
    "{",
    "}",
    "x",
    "\ufeff",
    "",
]


def random_cell(rng, kind, is_clean):
    plain, odd = (CELLS | NESTED)[kind]
    pool = plain if is_clean or rng.random() < 0.85 else odd
    return None if rng.random() < 0.2 else rng.choice(pool.split(" "))


def random_csv(rng, kinds, rows, is_clean):
    separator, end = rng.choice(",,\t|" + ";" * (not is_clean)), rng.choice(["\n", "\r\n", "\r"])
    awkward = [f'"a{separator}b"', '"\n"', '""', '"a""b"'] + ['  "a"', ' "a" '] * (not is_clean)

    def written(cell, kind):
        if kind == "text" and rng.random() < 0.3:
            return rng.choice(awkward)
        return "" if cell is None else f'"{cell}"' if rng.random() < 0.2 else cell

    lines = [separator.join(map(written, row, kinds.values())) for row in rows]
    above = rng.choice([[], [], ["Title"], ["", "Title", ""]])
    return end.join([*above, separator.join(kinds), *lines]) + rng.choice(["", end, end * 2])


def random_ndjson(rng, kinds, rows, is_clean):
    def written(cell, kind):
        is_bare = kind in NESTED or kind in list(CELLS)[:6]
        is_bare ^= not is_clean and rng.random() < 0.1
        return cell if cell and is_bare else json.dumps(cell)

    lines = []
    for number, row in enumerate(rows):
        pairs = [f'"{n}": {written(c, kinds[n])}' for n, c in zip(kinds, row, strict=True)]
        lines.append("{" + ",".join(rng.sample(pairs, len(pairs) - number % 2)) + "}")
    return rng.choice(["\n", "\r\n"]).join(lines)


def damaged(rng, text):
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(DAMAGE) + text[at + rng.randrange(2) :]
    return text


def slow_rows(path, shape):
    try:
        return rows_of(path, shape)
    except InputError:
        return None


@pytest.mark.parametrize(
    ("suffix", "write", "types"),
    [("csv", random_csv, [*CELLS, "text", "text"]), ("ndjson", random_ndjson, [*CELLS, *NESTED])],
)
def test_duckdb_reads_what_python_reads_or_gives_way(database, saved, suffix, write, types):
    refused = 0
    for seed in range(200):
        rng, is_clean = random.Random(seed), seed % 4 == 0
        kinds = {name: rng.choice(types) for name in "abc"[: rng.randint(1, 3)]}
        rows = [[random_cell(rng, kind, is_clean) for kind in kinds.values()] for _ in range(3)]
        text = write(rng, kinds, rows, is_clean)
        path = saved(text if is_clean else damaged(rng, text), f"{seed}.{suffix}")
        shape = shape_of(**kinds)
        slow, fast = slow_rows(path, shape), native_rows(database, path, shape)
        refused += slow is None
        assert fast is None or fast == slow, (kinds, path.read_bytes())
        assert fast is not None or not is_clean, (kinds, path.read_bytes())
    assert refused > 30


STORED = [
    *("7::TINYINT", "9007199254740993", "2.6::DOUBLE", "3::DOUBLE", "0.1::FLOAT", "1.005", "1.50"),
    *("true", "'12_34'", "'7'", "'abcd'", "DATE '2024-01-05'", "DATE 'infinity'", "TIME '09:30'"),
    *("TIMESTAMP '2024-01-05 09:30'", "TIMESTAMPTZ '2024-01-05 00:00:00+00'", "[1, NULL]", "[2.6]"),
    *("TIMESTAMP_NS '2024-01-05 00:00:00.000000001'", "{w: 1, h: 'x'}", "{w: 1, hh: 'x'}"),
]


def test_parquet_is_read_alike_both_ways_whatever_type_is_declared(database, tmp_path):
    rng, kinds, loaded = random.Random(0), [*CELLS, *NESTED], 0
    for number, value in enumerate(STORED):
        path = tmp_path / f"{number}.parquet"
        database.execute(f"COPY (FROM (VALUES ({value}), (NULL)) t(A)) TO '{path}'")
        own = str(database.sql(f"SELECT {value}").types[0])
        for kind in [own, *rng.sample(kinds, 2)]:
            fast = native_rows(database, path, shape_of(a=kind))
            assert fast is None or fast == slow_rows(path, shape_of(a=kind)), (value, kind)
            loaded += fast is not None
    assert loaded >= 18


def test_a_parquet_value_that_does_not_fit_is_reported_with_its_row(database, tmp_path):
    path = tmp_path / "rows.parquet"
    database.execute(f"COPY (FROM (VALUES (1.0), (2.6)) t(id)) TO '{path}'")
    assert refusal_of(path, shape_of(id="int")).message.startswith("in row 2, 2.6 does not fit")
    assert native_rows(database, path, shape_of(id="int")) is None
