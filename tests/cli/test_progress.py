import argparse
import re

import pytest

from napkin_core.cli.output import log, start_logging
from napkin_core.cli.run import ProgressBar
from napkin_core.common.redaction import Redactor
from napkin_core.run.results import BuildResult


@pytest.fixture
def shown(capsys, monkeypatch):
    """What a run of some tables writes to a terminal of 100 columns."""
    for name, value in {
        "FORCE_COLOR": "1",
        "TERM": "xterm",
        "COLUMNS": "100",
        "LINES": "30",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(log, "handlers", [])

    def run(names, is_live=True):
        start_logging(argparse.Namespace(), Redactor(["hunter2"]))
        handlers = list(log.handlers)
        progress = ProgressBar(argparse.Namespace(show_progress=is_live))
        progress.show_bar(20)
        for name in ["done", "broken", *names]:
            progress.build_started(name)
        for name, status in {"done": "succeeded", "broken": "failed", "never": "skipped"}.items():
            progress.build_finished(BuildResult(name, status))
        log.info("[bold] hunter2 %send", "long " * 40)
        progress.hide_bar()
        assert log.handlers == handlers
        out, err = capsys.readouterr()
        assert out == ""
        return err

    return run


def plain(text):
    return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", text)


def test_the_bar_shows_counts_and_the_tables_now_running(shown):
    text = plain(shown(["shop.[red]orders\x1b[2J"]))
    assert re.search(r"3/20  \d:\d\d:\d\d  1 succeeded  1 failed  1 skipped", text)
    assert "shop.[red]orders\\x1b[2J" in text


def test_log_lines_come_whole_and_masked_on_a_cleared_line(shown):
    assert re.search(r"\x1b\[2K\[[\d :-]+\]\[Info\] \[bold\] \*\*\* (long ){40}end\n", shown([]))


def test_a_long_list_of_running_tables_is_cut_short(shown):
    assert "and 4 more" in plain(shown([f"t{n}" for n in range(12)]))


def test_without_a_terminal_there_is_only_the_log(shown):
    text = shown(["orders"], is_live=False)
    assert (text.count("\n"), plain(text)) == (1, text)
