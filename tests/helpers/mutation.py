"""Makes the slips that people make, in the valid queries of tests/data/mutants/<dialect>.sql."""

import random
import re

from paths import DATA

TOKEN = re.compile(r"'[^']*'|\"[^\"]*\"|\d+\.\d+|\w+|::|[-+*/<>=~!@#%^&|?]+|\S")
FOREIGN_FUNCTIONS = (
    "ifnull nvl datediff dateadd strftime len iif year group_concat listagg to_char date_trunc "
    "greatest left now array_agg stddev instr safe_divide countif"
)
OPERATORS = "+ - * / % = <> < >= || == -> ->> @> ~ && LIKE ILIKE AND OR IS"
LITERALS = ["1", "0.5", "'a'", "'1'", "'2024-01-31'", "'2024-02-31'", "'1 day'", "NULL", "true"]
TYPES = "int bigint text date numeric boolean timestamp interval jsonb uuid string datetime double"
ALIASES = "t u x y z w q p o".split()
INSERTS = [
    *(",", "DISTINCT", "NOT", "AS", "OVER ()", "FILTER (WHERE true)", "IGNORE NULLS", "DESC"),
    *("::text", "::int", "[1]", "IS NULL", "IS TRUE", "EXCLUDE (id)", "TOP 3", "GROUP BY ALL"),
    *("QUALIFY row_number() OVER () = 1", "ORDER BY 1", "GROUP BY 1", "LIMIT 1", "WHERE true"),
]


def read_queries(dialect):
    text = (DATA / "mutants" / f"{dialect}.sql").read_text(encoding="utf-8")
    ddl, _, queries = text.partition("\n\n")
    return ddl, [line.removesuffix(";") for line in queries.splitlines()]


def mutants(dialect, count, seed):
    ddl, queries = read_queries(dialect)
    mutator, found = Mutator(ddl, queries, random.Random(seed)), {}
    while len(found) < count:
        found[mutator.mutant()] = None
    return list(found)


class Mutator:
    def __init__(self, ddl, queries, dice):
        self.dice, self.queries = dice, queries
        self.columns = re.findall(r"[(,] ?([a-z_]+) [A-Z]", ddl)
        self.functions = sorted({name for q in queries for name in re.findall(r"([a-z_]+)\(", q)})

    def mutant(self):
        query = self.dice.choice(self.queries)
        tokens = list(TOKEN.finditer(query))
        # Most slips in keywords and brackets are syntax errors, which are the easiest to catch.
        weights = [1 if t[0].isupper() or t[0] in "()," or t[0] in ALIASES else 8 for t in tokens]
        (token,) = self.dice.choices(tokens, weights)
        before, after = query[: token.start()], query[token.end() :]
        return before + self.dice.choice(self._instead(token[0], before, after)) + after

    def _instead(self, word, before, after):
        pick = self.dice.choice
        anywhere = ["", f"{word} {pick(INSERTS)} "]
        misspelt = word[:-2] + word[-1] + word[-2:-1] if len(word) > 2 else f"{word}q"
        if word.islower() and after.startswith("(") and word[0] != "'":
            others = [pick(self.functions) for _ in range(6)]
            return [*others, pick(FOREIGN_FUNCTIONS.split()), misspelt, *anywhere]
        if before.endswith("::"):
            return [pick(TYPES.split())]
        if word in self.columns:
            others = [pick(self.columns) for _ in range(8)]
            changed = [f"{pick(self.functions)}({word})", f"{word}, {pick(self.columns)}"]
            return [*others, *changed, pick(LITERALS), misspelt, *anywhere]
        if word[0] == "'" or word[0].isdigit():
            return [pick(LITERALS), pick(LITERALS), pick(self.columns), *anywhere]
        if word in OPERATORS.split():
            return [f" {pick(OPERATORS.split())} " for _ in range(4)] + anywhere
        return [*anywhere, misspelt] if word.isupper() else anywhere
