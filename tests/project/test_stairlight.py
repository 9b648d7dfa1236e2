import pytest
import yaml

CONFIG = r"""
    include:
      - {type: fs, path: ./queries, regex: '.*/*\.sql$', default_table_prefix: co}
    exclude:
      - {type: fs, regex: 'draft\.sql$'}
"""
MAPPING = """
    mapping:
      - file_suffix: queries/region.sql
        tables:
          - {table: co.eu.sales, params: {source: co.raw.eu}}
          - {table: co.us.sales, params: {source: co.raw.us}}
      - file_suffix: all.sql
        tables:
          - table: co.mart.sales
"""


@pytest.fixture
def mapped(folder):
    folder.write("config/stairlight.yaml", CONFIG)
    folder.write("config/mapping.yaml", MAPPING)
    folder.write("queries/region.sql", "SELECT amount\nFROM {{ params.source }}")
    folder.write("queries/all.sql", "SELECT * FROM eu.sales UNION ALL SELECT * FROM `co.us.sales`")
    folder.write("queries/draft.sql", "SELECT")
    return folder


def inputs_of(run):
    assert run.status == 0, run.err
    return {table: list(inputs) for table, inputs in run.json.items()}


def test_a_folder_gives_the_map_with_the_flag_on_either_side(mapped):
    run = mapped.napkin("lineage", "-c", "config", "map")
    assert run.err == ""
    assert inputs_of(run) == {
        "co.mart.sales": ["co.eu.sales", "co.us.sales"],
        "co.eu.sales": ["co.raw.eu"],
        "co.us.sales": ["co.raw.us"],
    }
    edge = run.json["co.us.sales"]["co.raw.us"]
    assert (edge["file"], edge["line"]) == ("queries/region.sql", 2)
    assert edge["line_str"] == "FROM {{ params.source }}"
    assert mapped.napkin("lineage", "map", "--config", "config").json == run.json
    assert mapped.napkin("lineage", "check", "-c", "config").status == 0


def test_columns_and_the_page_work_on_a_folder(mapped):
    run = mapped.napkin("lineage", "-c", "config", "up", "-t", "co.mart.sales.amount")
    assert run.json == ["co.eu.sales.amount", "co.us.sales.amount"]
    assert "co.raw.us" in mapped.napkin("lineage", "graph", "-c", "config", "--format", "html").out


def test_paths_may_start_at_the_folder_which_needs_no_flag_inside(mapped, monkeypatch):
    (mapped.path / "queries").rename(mapped.path / "config/queries")
    mapped.write("queries/unrelated.sql", "SELECT 1")
    outside = inputs_of(mapped.napkin("lineage", "-c", "config"))
    monkeypatch.chdir("config")
    assert inputs_of(mapped.napkin("lineage")) == outside
    assert len(outside) == 3


def test_several_files_feed_one_table_and_cycles_are_no_mistake(mapped):
    mapped.write("queries/small.sql", "INSERT INTO co.eu.sales SELECT * FROM co.mart.sales")
    entry = "      - {file_suffix: small.sql, tables: [{table: co.eu.sales}]}"
    mapped.write("config/mapping.yaml", MAPPING + entry)
    run = mapped.napkin("lineage", "-c", "config", "up", "-t", "co.eu.sales")
    assert (run.json, run.err) == (["co.mart.sales", "co.raw.eu"], "")
    run = mapped.napkin("lineage", "-c", "config", "up", "-t", "co.mart.sales")
    assert run.json == ["co.eu.sales", "co.us.sales"]


def test_an_undefined_variable_costs_only_the_name_that_it_stands_in(mapped):
    sql = "SELECT '{{ day.add(days=1).isoformat() }}' FROM a.b, {{ params.other }}, x.{{ ds }}"
    mapped.write("queries/all.sql", sql)
    run = mapped.napkin("lineage", "-c", "config")
    assert inputs_of(run)["co.mart.sales"] == ["co.a.b"]
    assert all(f'"{name}" is not defined' in run.err for name in ("day", "params.other", "ds"))


def test_a_broken_or_unmapped_file_is_told(mapped):
    mapped.write("queries/all.sql", "SELECT 'open")
    mapped.write("queries/new.sql", "SELECT 1")
    run = mapped.napkin("lineage", "-c", "config")
    assert inputs_of(run)["co.mart.sales"] == []
    assert "queries/all.sql:1:8: syntax-error" in run.err
    assert "queries/new.sql" in run.err


def test_check_writes_the_entries_that_a_mapping_lacks(mapped):
    mapped.write("queries/new.sql", "SELECT * FROM {{ params.a }} JOIN {{ params.b }} USING (id)")
    mapped.write("queries/made.sql", "CREATE TABLE co.x.made AS {% include 'part.sql' %}")
    mapped.write("queries/part.sql", "SELECT 1")
    mapped.edit("config/mapping.yaml", "source: co.raw.us", "source: null, kept: 1")
    assert mapped.napkin("lineage", "check", "-c", "config").status == 1
    (file,) = mapped.path.glob("config/mapping_*.yaml")
    entries = {e["file_suffix"]: e["tables"] for e in yaml.safe_load(file.read_text())["mapping"]}
    assert entries == {
        "queries/made.sql": [{"table": "co.x.made"}],
        "queries/new.sql": [{"table": None, "params": {"a": None, "b": None}}],
        "queries/region.sql": [{"table": "co.us.sales", "params": {"kept": 1, "source": None}}],
    }


def test_check_starts_a_mapping_and_finds_entries_with_no_file(mapped):
    mapped.edit("config/mapping.yaml", "all.sql", "alll.sql")
    assert 'did you mean "all.sql"' in mapped.napkin("lineage", "check", "-c", "config").out
    (mapped.path / "config/mapping.yaml").unlink()
    mapped.napkin("lineage", "check", "-c", "config", "-o", "config/mapping.yaml")
    mapped.edit("config/mapping.yaml", "table: null", "table: t")
    assert list(inputs_of(mapped.napkin("lineage", "-c", "config"))) == ["t"]


def test_the_later_format_is_read_and_written(folder):
    config = """
        Include:
          - {TemplateSourceType: File, FileSystemPath: sql, Regex: '.*\\.sql$'}
          - {TemplateSourceType: dbt, ProjectDir: models}
        Settings: {MappingFilesRegex: ['.*/maps/.*\\.yaml$']}
    """
    mapping = """
        Global: {Parameters: {params: {db: main, name: lost}}}
        Mapping:
          - TemplateSourceType: File
            FileSuffix: sql/a.sql
            Tables:
              - TableName: a
                IgnoreParameters: [day.isoformat()]
                Parameters: {params: {name: one}, other: two}
    """
    folder.write("stairlight.yml", config)
    folder.write("maps/first.yaml", mapping)
    folder.sql("a", "SELECT '{{ day.isoformat() }}' FROM {{params.db}}.{{params.name}}, $other")
    folder.sql("b", "SELECT '$.a', '$b' FROM ${wanted}")
    run = folder.napkin("lineage", "-c", ".")
    assert inputs_of(run) == {"a": ["main.one", "two"]}
    assert "type dbt are not read" in run.err
    folder.napkin("lineage", "check", "-o", "new.yaml")
    tables = [{"TableName": None, "Parameters": {"wanted": None}}]
    entry = {"TemplateSourceType": "File", "FileSuffix": "sql/b.sql", "Tables": tables}
    assert yaml.safe_load(folder.read("new.yaml")) == {"Mapping": [entry]}


def test_another_dialect_can_be_named(mapped):
    mapped.write("queries/all.sql", 'SELECT a::int FROM "eu"."sales"')
    run = mapped.napkin("lineage", "-c", "config", "--dialect", "postgres")
    assert (inputs_of(run)["co.mart.sales"], run.err) == (["co.eu.sales"], "")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("stairlight", "include: [", "bad-yaml"),
        ("stairlight", "", "nothing is included"),
        ("stairlight", "include: [queries]", "must be a map"),
        ("stairlight", "include: [{type: gs}]", 'did you mean "gcs"'),
        ("stairlight", "include: [{type: fs}]", "has no path"),
        ("stairlight", "include: [{path: querys}]", 'did you mean "queries"'),
        ("stairlight", "include: [{path: queries, regex: '*.sql'}]", "not a regular expression"),
        ("mapping", "mappings: []", 'no key "mapping"'),
        ("mapping", "mapping: [{tables: []}]", "has no file_suffix"),
        ("mapping", "mapping: [{file_suffix: all.sql, tables: [{table: a..b}]}]", "not a name"),
    ],
)
def test_a_mistake_in_the_folder_is_told_with_its_place(mapped, file, text, message):
    mapped.write(f"config/{file}.yaml", text)
    run = mapped.napkin("lineage", "-c", "config")
    assert run.status == 2
    assert run.err.startswith(f"config/{file}.yaml:")
    assert message in run.err


@pytest.mark.parametrize("words", ["-c queries", "record -c config", "-c config -s spec.yaml"])
def test_wrong_usage_is_one_line(mapped, words):
    run = mapped.napkin("lineage", *words.split())
    assert (run.status, run.err.count("\n")) == (2, 1)
