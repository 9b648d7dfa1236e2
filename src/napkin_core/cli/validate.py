"""`napkin validate`, with the report of verdicts and the watch loop that other commands share."""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from napkin_core.checks.lineage.changes import ColumnChange, change_lines, changes_since
from napkin_core.checks.model import Check
from napkin_core.checks.suite import Suite
from napkin_core.cli.main import reporting_mistakes
from napkin_core.cli.options import Parser, load_project, open_database, request_of
from napkin_core.cli.output import log, print_json
from napkin_core.common.errors import InputError, UsageError
from napkin_core.common.files import shown
from napkin_core.common.parallel import cores
from napkin_core.common.results import (
    Outcome,
    Result,
    all_in_full,
    for_github,
    github_notice,
    unreadable_spec,
    why_blocked,
)
from napkin_core.diagnostics import listing

if TYPE_CHECKING:
    from napkin_core.checks.watch import WatchSession

_MOST_BLOCKED_SHOWN = 20
_SLOW_KINDS = ("probe", "incremental")
_CLEAR = "\x1b[H\x1b[2J\x1b[3J"


def add_validate(parser: Parser) -> None:
    parser.add_shared("verdict")
    parser.add("--since GIT_REF", "also report the columns removed or retyped since then")
    about = "neither read nor write the cache"
    parser.add("--no-cache", about, dest="uses_cache", action="store_false")
    parser.add("--live", "also ask the database, which is left unchanged")
    parser.add_shared("database", "watch", "spec", "selectors")
    parser.set_defaults(run=validate)


def validate(options: argparse.Namespace) -> int:
    if options.live and is_watching(options):
        raise UsageError("--live cannot be used while watching")
    if is_watching(options):
        return watch(options, partial(_validate_again, options))
    try:
        suite = Suite(load_project(options), steps=options.selector_steps)
    except InputError as error:
        return _unreadable(error, options)
    status = _validate(suite, options)
    suite.project.cache.save(options.redactor)
    return status


def _unreadable(error: InputError, options: argparse.Namespace) -> int:
    if options.format == "text":
        raise error
    _present([unreadable_spec(error, options.redactor)], options.format, is_ok=False)
    return 2


def _validate(suite: Suite, options: argparse.Namespace) -> int:
    checks = suite.selected_by(options.selector_steps)
    changes = changes_since(suite.dry_runs, options.since) if options.since else None
    if not options.live:
        return report(suite, checks, options, changes)
    from napkin_core.run.context import RunContext
    from napkin_core.run.live import LiveChecks, settled

    selected = {check.id for check in checks}
    # Before there is a connection, which a forked process must not inherit.
    suite.share_out(checks, cores())
    for check in checks:
        suite.result(check, selected)
    with open_database(suite.project, options) as warehouse:
        run = RunContext(suite.project, warehouse)
        live = LiveChecks(run).checks([check.table for check in checks if check.table])
        suite.checks |= {check.id: check for check in live}
        return report(suite, [*checks, *live], options, changes, partial(settled, run=run))


def _validate_again(options: argparse.Namespace, session: "WatchSession") -> int:
    try:
        suite = session.refresh()
    except InputError as error:
        return _unreadable(error, options)
    with session.noting():
        checks = suite.selected_by(options.selector_steps)
        if probes := [check for check in checks if check.kind in _SLOW_KINDS]:
            # A mistake that is known need not wait for them.
            results = [suite.result(check) for check in checks if check.kind not in _SLOW_KINDS]
            if clears_screen(options) and options.format == "text":
                _show_each(results, options.format)
                print(f"so far {_tally(results)}; probing", flush=True)
            suite.run_until_edited(probes)
            clear_screen(options)
        return _validate(suite, options)


def report(
    suite: Suite,
    checks: list[Check],
    options: argparse.Namespace,
    changes: list[ColumnChange] | None = None,
    settle: Callable[[list[Result]], Iterable[Result]] = list,
) -> int:
    selected = {check.id for check in checks}
    suite.share_out(checks, cores())
    results = []
    for check in checks:
        results.append(suite.result(check, selected))
        log.debug("%s %s", check.id, results[-1]["outcome"])
    results = list(settle(results))
    refused = {Outcome.FAILED, Outcome.PARTIAL} if options.strict else {Outcome.FAILED}
    is_ok = not any(result["outcome"] in refused for result in results)
    if changes is not None and options.format != "json":
        _present_changes("\n".join(change_lines(changes, options.since)), options.format)
    _present(results, options.format, is_ok, changes)
    return 0 if is_ok else 1


def _present_changes(text: str, form: str) -> None:
    print(github_notice(text, "Changed columns") if form == "github" else f"{text}\n")


def _present(
    results: list[Result], form: str, is_ok: bool, changes: list[ColumnChange] | None = None
) -> None:
    if form == "json":
        more = {} if changes is None else {"changes": changes}
        print_json({"ok": is_ok, "checks": results, **more})
        return
    _show_each(results, form)
    print(f"OK: {_tally(results)}" if is_ok else _tally(results))


def _show_each(results: list[Result], form: str) -> None:
    if form == "github":
        lines = (for_github(m, result["id"]) for result in results for m in result["diagnostics"])
        sys.stdout.writelines(f"{line}\n" for line in lines)
        return
    having = {outcome: [r for r in results if r["outcome"] == outcome] for outcome in Outcome}
    _show_messages(having[Outcome.PASSED] + having[Outcome.PARTIAL])
    if blocked := having[Outcome.BLOCKED]:
        for result in blocked[:_MOST_BLOCKED_SHOWN]:
            print(f"BLOCKED {result['id']}: {why_blocked(result)}")
        more = len(blocked) - _MOST_BLOCKED_SHOWN
        print(f"and {more} more, which --format json lists\n" if more > 0 else "")
    # Failures come last, where the eye lands.
    _show_messages(having[Outcome.FAILED])


def _show_messages(results: list[Result]) -> None:
    for result in (result for result in results if result["diagnostics"]):
        cause = f": {why_blocked(result)}" if "blocked_by" in result else ""
        print(f"{result['outcome'].upper()} {result['id']}{cause}")
        print(all_in_full(result["diagnostics"]), end="\n\n")


def _tally(results: list[Result]) -> str:
    counts = Counter(result["outcome"] for result in results)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome])


def is_watching(options: argparse.Namespace) -> bool:
    if options.rolling and not options.interactive:
        raise UsageError("--rolling goes with --interactive")
    return bool(options.interactive)


def clears_screen(options: argparse.Namespace) -> bool:
    return not options.rolling and sys.stdout.isatty()


def clear_screen(options: argparse.Namespace) -> None:
    if clears_screen(options):
        print(_CLEAR, end="", flush=True)


def watch(options: argparse.Namespace, once: Callable[["WatchSession"], int]) -> int:
    """Calls `once` after each edit, until Ctrl-C. Gives the status of the last round."""
    from napkin_core.checks.watch import Superseded, WatchSession

    url = getattr(options, "uri", None)
    session = WatchSession(request_of(options), options.redactor, options.selector_steps, url)
    while True:
        start = time.perf_counter()
        clear_screen(options)
        try:
            status = reporting_mistakes(lambda _: once(session), options)
        except Superseded:
            continue
        seconds = time.perf_counter() - start
        if session.readings.is_empty or status in (130, 141):
            return status
        cause = f" after {listing(map(shown, session.changed))}" if session.changed else ""
        line = f"[{time.strftime('%H:%M:%S')}] {seconds:.2f} s{cause}; watching, Ctrl-C stops"
        try:
            print(options.redactor(line), end="\n\n", file=sys.stderr, flush=True)
            if session.edit is None:
                session.cache.save(options.redactor)
            session.readings.wait()
        except KeyboardInterrupt:
            session.cache.save(options.redactor)
            return status
