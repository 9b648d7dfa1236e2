import copy
import json
import random
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from napkin_core.common.yaml.document import read_document
from napkin_core.common.yaml.editing import Edits
from napkin_core.common.yaml.writer import Inline, as_yaml, is_same, plain
from napkin_core.diagnostics import InputError

GONE = object()
SPEC = """\
# The café's pipeline ☕🥐
_shared: &shared
    id: int   # the key
    zip: 0420
vars: {rate: 1.10, 'on': no}

tables:
    a: {}  # nothing yet
    b:
        columns:
            <<: *shared
            # about x
            x: 'text'
        tags:
        - one
        -   two
    c:
        columns: *shared
        key: [id, zip]
        rows:
          - name: p
            mode: REQUIRED
          - {name: q}
        wide: {
          k: 1,  # first
          l: [2, 3]
        }
    d:
    e:
        query: |
            SELECT 1
              -- # not a comment
"""


def edited(tmp_path, text, *changes, name="spec.yaml"):
    file = tmp_path / name
    file.write_bytes(text.encode())
    edits = Edits()
    for path, value in changes:
        if value is GONE:
            edits.delete(file, path.split())
        else:
            edits.set(file, path.split(), value)
    edits.save()
    return file.read_bytes().decode()


@pytest.mark.parametrize("bom, newline", [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    "path, value, before, after",
    [
        ("tables b columns x", "int", "x: 'text'", "x: int"),
        ("tables b columns x", GONE, "            x: 'text'\n", ""),
        ("tables b columns id", "long", "'text'\n", "'text'\n            id: long\n"),
        (
            "tables a key",
            ["id"],
            "a: {}  # nothing yet\n",
            "a:  # nothing yet\n        key: [id]\n",
        ),
        ("tables d r", [{"a": 1}], "    d:\n", "    d:\n        r:\n            - {a: 1}\n"),
        ("tables d c", Inline(a=1), "    d:\n", "    d:\n        c: {a: 1}\n"),
        ("vars new", "a, b", "no}", 'no, new: "a, b"}'),
        ("vars rate", GONE, "rate: 1.10, ", ""),
        ("tables b tags", ["two", "3"], "- one\n        -   two", '-   two\n        - "3"'),
        ("tables c wide m", 4, "3]\n", "3],\n          m: 4\n"),
        ("tables c wide l", GONE, "1,  # first\n          l: [2, 3]", "1  # first"),
        ("tables e key", ["a"], "a comment\n", "a comment\n        key: [a]\n"),
    ],
)
def test_an_edit_changes_only_its_own_text(tmp_path, bom, newline, path, value, before, after):
    def saved(text):
        return bom + text.replace("\n", newline)

    assert SPEC.count(before) == 1
    assert edited(tmp_path, saved(SPEC), (path, value)) == saved(SPEC.replace(before, after))


@pytest.mark.parametrize("path", ["_shared id", "tables b columns id", "tables c columns id"])
@pytest.mark.parametrize("value", ["date", GONE])
def test_an_edit_never_reaches_another_entry_through_an_alias(tmp_path, path, value):
    data = yaml.safe_load(edited(tmp_path, SPEC, (path, value)))
    ids = [data["_shared"], *(data["tables"][name]["columns"] for name in "bc")]
    assert [columns.get("id") for columns in ids].count("int") == 2


def test_an_alias_stays_when_both_of_its_ends_get_the_same_change(tmp_path):
    text = "a: &x {k: 1}\nb: *x\n"
    assert edited(tmp_path, text, ("a k", 2), ("b k", 2)) == text.replace("1", "2")


def test_a_text_that_ends_the_file_gains_no_line_break(tmp_path):
    text = edited(tmp_path, "t:\n  query: |\n    SELECT 1", ("t key", ["a"]), ("u", 1))
    assert yaml.safe_load(text) == {"t": {"query": "SELECT 1", "key": ["a"]}, "u": 1}


TEXTS = [
    *("", " a", "no", "Y", "~", "null", "0420", "1.10", "1e3", "0x1F", "1_000", "12:30", ".inf"),
    *("2024-01-05", "a: b", "a #b", "*a", "&a", "!a", "{{ x }}", "- a", "=", "a\nb", "a\tb\\"),
    *("it's", '"q"', "é🥐", "\x85\u2028\ufeff\x7f\x00", "decimal(18,2)", "int[]", "a ", "---"),
]


@pytest.mark.parametrize("name", ["new/spec.yaml", "new/spec.json"])
def test_text_stays_text_for_every_reader(tmp_path, name):
    file, data = tmp_path / name, {"map": {text: text for text in TEXTS}, "list": TEXTS}
    edits = Edits()
    edits.set(file, [], data)
    assert edits.save() == [file]
    load = json.loads if name.endswith("json") else yaml.safe_load
    assert load(file.read_text(encoding="utf-8")) == read_document(file) == data


def test_decimals_and_dates_are_written_exactly(tmp_path):
    value = [Decimal("12345678901234567.10"), date(2024, 1, 5)]
    assert edited(tmp_path, "# c\n", ("a", value)) == (
        '# c\na: [12345678901234567.10, "2024-01-05"]\n'
    )


def test_json_stays_json_in_its_own_layout(tmp_path):
    fields = [{"name": "🥐", "type": "STRING"}, {"name": "b", "type": "DATE"}]
    after = [fields[0], {"name": "c", "type": "INT64"}]
    text = json.dumps({"fields": fields}, indent=4)
    result = edited(tmp_path, text, ("fields", after), name="s.json")
    assert result == json.dumps({"fields": after}, indent=4)


def test_a_file_keeps_its_mode_and_its_link_and_is_not_touched_for_nothing(tmp_path):
    real, link, same = tmp_path / "real.yaml", tmp_path / "link.yaml", tmp_path / "same.yaml"
    real.write_text("a: 1\n")
    same.write_text("a:   1.10\n")
    real.chmod(0o640)
    link.symlink_to(real)
    inode, edits = same.stat().st_ino, Edits()
    edits.set(link, ["a"], 2)
    edits.set(same, ["a"], 1.1)
    edits.delete(tmp_path / "absent.yaml", ["a"])
    assert edits.save() == [link]
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("a: 2\n", 0o640)
    assert link.is_symlink() and same.stat().st_ino == inode
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("fault", ["bad text", "no folder", "no rename", "changed meanwhile"])
def test_all_files_are_written_or_none(tmp_path, monkeypatch, fault):
    first, second = tmp_path / "a.yaml", tmp_path / "b.yaml"
    first.write_text("a: 1\n")
    edits, rename = Edits(), Path.replace
    edits.set(first, ["a"], 2)
    edits.write(first / "b.yaml" if fault == "no folder" else second, "b: 1\n")
    if fault == "bad text":
        edits.write(second, "b: [")
    elif fault == "changed meanwhile":
        second.write_text("theirs: 1\n")
    elif fault == "no rename":
        monkeypatch.setattr(Path, "replace", lambda a, b: rename(a, b / "x" if b == second else b))
    with pytest.raises(InputError):
        edits.save()
    assert first.read_text() == "a: 1\n"
    assert len(list(tmp_path.iterdir())) == 1 + (fault == "changed meanwhile")


def random_value(rng, depth=0):
    kind = rng.randrange(5 if depth < 2 else 2)
    if kind < 2:
        return rng.choice([*TEXTS, None, True, 7, 1.5, "word"])
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return items if kind == 2 else {rng.choice(["name", "id", "k", "no"]): item for item in items}


def change_at_random(rng, value):
    inner = value.values() if isinstance(value, dict) else value
    if (below := [v for v in inner if isinstance(v, dict | list)]) and rng.random() < 0.75:
        return change_at_random(rng, rng.choice(below))
    keys = list(value) if isinstance(value, dict) else range(len(value))
    if keys and rng.random() < 0.35:
        del value[rng.choice(keys)]
    elif keys and rng.random() < 0.5:
        value[rng.choice(keys)] = random_value(rng)
    elif isinstance(value, list):
        value.insert(rng.randint(0, len(value)), random_value(rng))
    else:
        pairs = list(value.items())
        pairs.insert(rng.randint(0, len(pairs)), (rng.choice(TEXTS), random_value(rng)))
        value.clear()
        value.update(pairs)
    return None


@pytest.mark.parametrize("seed", range(60))
def test_any_edits_give_exactly_the_intended_data(tmp_path, seed):
    rng = random.Random(seed)
    is_json = seed % 3 == 0
    file = tmp_path / ("spec.json" if is_json else "spec.yaml")
    text = json.dumps(yaml.safe_load(SPEC), indent=rng.choice([None, 2, "\t"])) if is_json else SPEC
    file.write_bytes(
        text.rstrip(rng.choice("\n ")).replace("\n", rng.choice(["\n", "\r\n"])).encode()
    )
    for _ in range(4):
        data = plain(read_document(file))
        for _ in range(rng.randint(1, 8)):
            change_at_random(rng, data)
        edits = Edits()
        edits.set(file, [], copy.deepcopy(data))
        edits.save()
        text = file.read_text(encoding="utf-8")
        assert is_same(json.loads(text) if is_json else read_document(file), data)
        assert is_json or "# The café's pipeline ☕🥐\n" in text


@pytest.mark.parametrize(
    "text",
    [
        "a\nb",
        "a\n\n  b\n",
        "a\n \n\tb",
        " a\nb",
        "a\nb\n\n",
        "a\r\nb",
        "a: b\n# c",
        "1e3",
        "no",
        "",
    ],
)
def test_a_new_file_reads_back_as_it_was_given(tmp_path, text):
    data = {"top": text, "items": [{"sql": text, "more": {"deep": text}}], "long": [text] * 40}
    file = tmp_path / "new.yaml"
    file.write_text(as_yaml(data), encoding="utf-8")
    assert read_document(file) == yaml.safe_load(file.read_bytes()) == data


def test_a_new_file_spreads_a_query_over_lines():
    written = as_yaml({"assertions": [{"sql": "SELECT 1\nFROM t", "tags": ["a"]}]})
    assert written == "assertions:\n  - sql: |-\n      SELECT 1\n      FROM t\n    tags: [a]\n"
