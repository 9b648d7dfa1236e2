"""Seeded random SQL means the same after formatting, and a second pass changes nothing."""

import re
import sqlite3
from contextlib import closing, suppress
from itertools import product
from random import Random

import duckdb
import jinja2
import mstache
import pytest

from napkin_core.project.dialects import dialect_named
from napkin_core.sql.format.formatter import format_sql
from napkin_core.sql.format.tokens import FormatStyle, Unformattable

ROUNDS = 60
GRAMMAR = {
    "QUERY": ["SELECT_", "with Cte as ( SELECT_ ) SELECT_", "select * from ( SELECT_ ) Sub"],
    "SELECT_": ["select COLUMNS from T", "select distinct COLUMNS from T where TEST limit 9"],
    "COLUMNS": ["COLUMN", "COLUMN , COLUMN", "COLUMN , COLUMN , COLUMNS"],
    "COLUMN": ["VALUE", "VALUE as ALIAS", "( VALUE ) ALIAS", "'a~~--~b'", "( TEST )"],
    "ALIAS": ["Date", "rows", "Value", "range", "current", "first", "nulls", "Key"],
    "VALUE": [
        *("date", "value", "T . name", "1", "- value", "VALUE + VALUE", "VALUE - - 2"),
        *("coalesce ( VALUE , null )", "cast ( VALUE as int )", "( select max ( date ) from T )"),
        "case when TEST then VALUE when TEST then 2 else VALUE end",
    ],
    "TEST": [
        *("VALUE >= VALUE", "VALUE is not null", "VALUE between 1 and VALUE", "not TEST"),
        *("VALUE in ( 1 , 2 , 3 , 4 , 5 , 6 )", "TEST and TEST", "( TEST or TEST )"),
    ],
}
BLANKS = [*[" "] * 12, "  ", "\n", "\n\n\t", " -- it's , \n", " /* a ( b */ ", "\n-- end\n"]
PIECES = [
    *"select from where and on in case end as , , + - < = . a b x_ 1 ; 'a' '{{v}}'".split(),
    *("( a )", "( a , {{v}} )", "{{v}}", "{{c}}\n", "-- c\n", "/* c */", "group by", "join"),
]
JINJA = ["{{- v }}", "{{ v -}}", "{# c #}", "{#- c -#}"]
JINJA += [f"{{%{a} if x {b}%}}|{{%{b} endif {a}%}}" for a, b in product(["", "-"], repeat=2)]
MUSTACHE = ["{{#x}}|{{/x}}", "{{^x}}|{{/x}}", "{{! c }}", "{{{v}}}"]


def sentence(rng, symbol, depth=0):
    if symbol not in GRAMMAR:
        return [symbol]
    rule = rng.choice(GRAMMAR[symbol][: 2 if depth > 5 else None])
    return [word for part in rule.split() for word in sentence(rng, part, depth + 1)]


def messy_query(rng):
    text = ""
    for word in sentence(rng, "QUERY"):
        may_touch = {word, text[-1:]} & set("(),+.") or word == ">="
        blank = "" if may_touch and rng.random() < 0.6 else rng.choice(BLANKS)
        text += blank + rng.choice([word, word.upper(), word.title()]).replace("~", " ")
    return text


def any_style(rng):
    return FormatStyle(
        rng.choice([20, 50, 100]), rng.choice([2, 4]), rng.choice(["upper", "lower"])
    )


@pytest.mark.parametrize("engine", [duckdb, sqlite3], ids=["duckdb", "sqlite"])
def test_a_query_keeps_its_rows_and_the_names_of_its_columns(engine):
    dialect, tried = engine.__name__.rstrip("3"), 0
    with closing(engine.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (date int, value int, name int)")
        database.execute("INSERT INTO t VALUES (1, 2, 3), (4, NULL, 0), (2, 2, 7)")

        def outcome(sql):
            cursor = database.execute(sql)
            return [column[0] for column in cursor.description], sorted(map(str, cursor.fetchall()))

        for seed in range(ROUNDS):
            rng = Random(seed)
            before, style = messy_query(rng), any_style(rng)
            after = format_sql(before, dialect_named(dialect), style)
            assert format_sql(after, dialect_named(dialect), style) == after, seed
            try:
                expected = outcome(before)
            except engine.Error:
                continue
            assert outcome(after) == expected, seed
            tried += 1
    assert tried > ROUNDS / 2


def template(rng, tags, depth=0):
    pieces = rng.choices(PIECES + tags * 2 * (depth < 2), k=rng.randint(1, 8 - 3 * depth))
    text = "".join(rng.choice(["", " ", " ", "\n"]) + piece for piece in pieces)
    return re.sub(r"\|", lambda _: template(rng, tags, depth + 1), text) + rng.choice(
        ["", " ", "\n"]
    )


def words_of(sql):
    found = re.findall(r"--[^\n]*|/\*.*?\*/|'[^']*'|\w+|[<=]+|\S", sql)
    return [word.lower() if word.isalpha() else word for word in found if word[:2] != "--"]


@pytest.mark.parametrize("tags", [JINJA, MUSTACHE], ids=["jinja", "mustache"])
def test_a_template_renders_to_the_same_words(tags):
    def render(text, x):
        values = {"x": x, "v": "Val", "c": "1 -- note"}
        return (
            jinja2.Template(text).render(values) if tags is JINJA else mstache.render(text, values)
        )

    tried = 0
    for seed in range(ROUNDS * 3):
        rng = Random(seed)
        before, style = "select " + template(rng, tags), any_style(rng)
        # A value that ends in a comment needs the line break after it.
        if re.search(r"\{\{c\}\}\s*\{.-", before):
            continue
        with suppress(Unformattable):
            after = format_sql(before, dialect_named("duckdb"), style)
            assert format_sql(after, dialect_named("duckdb"), style) == after, seed
            for x in (True, False):
                assert words_of(render(after, x)) == words_of(render(before, x)), (before, after)
            tried += 1
    assert tried > ROUNDS


def test_any_run_of_tokens_is_formatted_or_refused():
    words = (
        PIECES + "with when then union over values set merge using if begin create table".split()
    )
    words += ["( select a )", "case when a then b end", "( )", "[ 1 ]", "distinct on", "matched"]
    formatted = 0
    for seed in range(ROUNDS * 5):
        rng = Random(seed)
        before = "".join(word + rng.choice(BLANKS) for word in rng.choices(words, k=seed % 14))
        with suppress(Unformattable):
            after = format_sql(before, None, any_style(rng))
            assert "".join(after.split()).lower() == "".join(before.split()).lower(), seed
            formatted += 1
    assert formatted > ROUNDS * 2
