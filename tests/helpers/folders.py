"""A project folder that tests write files in and run napkin on, and what napkin printed."""

import json
import textwrap
from dataclasses import dataclass
from pathlib import Path

from napkin_core.cli.main import main


@dataclass
class Run:
    """The exit status and the output of one command."""

    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Report:
    """What `napkin validate --format json` printed."""

    def __init__(self, run):
        assert run.out, run.err
        self.status = run.status
        self.checks = {check["id"]: check for check in run.json["checks"]}
        self.outcomes = {id: check["outcome"] for id, check in self.checks.items()}
        self.diagnostics = [d for check in self.checks.values() for d in check["diagnostics"]]
        self.codes = [diagnostic["code"] for diagnostic in self.diagnostics]

    def __repr__(self):
        lines = ["{file}:{line}:{column}: {code}: {message}".format(**d) for d in self.diagnostics]
        return "\n".join([str(self.outcomes), *lines])

    @property
    def all_passed(self):
        return set(self.outcomes.values()) == {"passed"} and not self.diagnostics

    @property
    def error(self):
        """The only one."""
        (error,) = (d for d in self.diagnostics if d["severity"] == "error")
        return error

    def outcome(self, table, check="dry_run"):
        return self.outcomes[f"tables::{table}::{check}"]


class Folder:
    """A project in the working directory, used as people use it."""

    def __init__(self, path, capsys):
        self.path = path
        self._capsys = capsys

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).removeprefix("\n").encode()
        path.write_bytes(content)
        return path

    def spec(self, content):
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        return self.write("specs/spec.yaml", text)

    def sql(self, table, text):
        return self.write(f"sql/{table.replace('.', '/')}.sql", text)

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new).encode())

    def copy(self, source):
        for file in filter(Path.is_file, source.rglob("*")):
            if not {"data", ".pytest_cache", "__pycache__"} & set(file.relative_to(source).parts):
                self.write(file.relative_to(source), file.read_bytes())

    def napkin(self, *arguments):
        self._capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return Run(status, *self._capsys.readouterr())

    def validate(self, *arguments):
        return Report(self.napkin("validate", "--format", "json", *arguments))
