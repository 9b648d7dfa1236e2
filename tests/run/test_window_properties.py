"""Random sequences of arriving rows, deletions, runs and backfills, against a model."""

import random
from datetime import UTC, date, datetime, timedelta

import pytest

from event_tables import ALL, FROM_CUTOFF, WATERMARKS, by_time, update

START = date(2024, 3, 1)
MISTYPED = date(2062, 12, 29)
STEPS = ["day"] * 4 + ["run"] * 5 + ["late"] * 2 + ["delete"] * 2 + ["old run", "backfill", "ahead"]

COVERING = {
    "cutoff": FROM_CUTOFF,
    "cutoff and until": f"{FROM_CUTOFF} and ts < '{{{{ until }}}}'",
    "a day at a time": f"{ALL} where ts::date = @day",
    "watermark": WATERMARKS["greater"],
    "anti join": WATERMARKS["anti join"],
}
"""No step may be refused for these."""
UNCOVERING = {
    "run date": f"{ALL} where ts::date = '{{{{ run_date }}}}'",
    "two run dates": f"{ALL} where ts::date between @run_date::date - 1 and @run_date",
    "up to the run date": f"{FROM_CUTOFF} and ts::date <= @run_date",
    "clock": f"{ALL} where ts >= today() - 1",
    "clock in the update": ALL + update("where ts >= today() - interval 1 day"),
}
CLOCK = """
    def napkin_connect(session):
        session.execute("CREATE TEMP MACRO today() AS (SELECT day FROM clock)")
"""


class Play:
    def __init__(self, db, monkeypatch, form, seed):
        self.db, self.form, self.rng = db, form, random.Random(f"{form} {seed}")
        self.lookback = self.rng.choice([0, 1, 3])
        self.source, self.count = {}, 0
        self.loaded = self.today = START
        """`loaded` is the latest day that has been made, from which the lookback counts."""
        self.refusals = self.successes = 0
        play = self

        class Clock(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime(*play.today.timetuple()[:3], 23, tzinfo=UTC)

        monkeypatch.setattr("napkin_core.common.days.datetime", Clock)
        options = {"lookback_days": self.lookback, "start_date": str(START)}
        options |= {"date_parameter": "day"} if form == "a day at a time" else {}
        table = by_time(**options) | {"sql": (COVERING | UNCOVERING)[form]}
        table |= self.rng.choice([{}, {"key": ["id"]}])
        db.folder.write("specs/clock.py", CLOCK)
        db.spec({"t": table}, plugins=["clock.py"], vars={"run_date": str(START)})
        db.execute(
            "CREATE TABLE src (id INT, ts TIMESTAMP)",
            f"CREATE TABLE clock AS SELECT DATE '{START}' AS day",
        )
        self.arrive(START)
        db.run("--run-date", START)

    def arrive(self, day):
        self.count += 1
        self.source[self.count] = day
        hour = self.rng.choice([0, 0, 9, 23])
        self.db.execute(f"INSERT INTO src VALUES ({self.count}, '{day} {hour}:00:00')")

    def any_day(self, first, last):
        return first + timedelta(self.rng.randint(0, (last - first).days))

    def table(self):
        rows = self.db.execute("SELECT id, ts::date FROM t")
        assert len(rows) == len(dict(rows))
        return dict(rows)

    def step(self, kind):
        earliest = max(START, self.loaded - timedelta(self.lookback))
        if kind == "day":
            self.today += timedelta(1)
            self.db.execute(f"UPDATE clock SET day = '{self.today}'")
            for _ in range(self.rng.choice([0, 1, 2, 2])):
                self.arrive(self.today)
        elif kind == "late":
            self.arrive(self.any_day(earliest, self.today))
        elif kind == "ahead":
            self.arrive(self.rng.choice([MISTYPED, self.today + timedelta(2)]))
        elif kind == "delete":
            # The first row stays, since an empty table starts again with a first build.
            if recent := [id for id, day in self.source.items() if day >= earliest and id > 1]:
                del self.source[id := self.rng.choice(recent)]
                self.db.execute(f"DELETE FROM src WHERE id = {id}")
        elif kind == "backfill":
            first = self.any_day(START, self.today)
            self.backfill(first, self.any_day(first, self.today), earliest)
        else:
            self.run(self.today if kind == "run" else self.any_day(START, self.today))

    def run(self, day):
        before = self.table()
        if self.attempt(before, "run", "--run-date", day):
            due = day
            if self.form in UNCOVERING:
                # Such a query has nothing to say of the days after the last that it gives.
                reach = day - timedelta(self.form == "two run dates")
                reach = self.today - timedelta(1) if "clock" in self.form else reach
                given = [d for d in self.source.values() if reach <= d <= day]
                due = max([*given, *(d for d in self.table().values() if d <= day)])
            self.require(START, due)
            self.loaded = max([self.loaded, *(d for d in self.table().values() if d <= day)])
        else:
            assert self.table() == before

    def backfill(self, first, last, earliest):
        days = ("--start-date", first, "--end-date", last, "--arg", f"run_date={self.today}")
        if self.attempt(self.table(), "backfill", "run", "t", *days):
            self.require(first, last)
        if first <= earliest:
            self.loaded = max(self.loaded, last)

    def attempt(self, before, *command):
        run, after = self.db.folder.napkin(*command), self.table()
        if run.status:
            assert self.form in UNCOVERING and "uncovered-window" in run.out, run.out + run.err
        self.refusals += bool(run.status)
        self.successes += not run.status
        assert before.keys() & self.source.keys() <= after.keys(), "a row is lost"
        assert after.keys() - before.keys() <= self.source.keys()
        return not run.status

    def require(self, first, last):
        """That those days are as a full build of all that has arrived would make them."""
        table, source = (
            {k: d for k, d in rows.items() if first <= d <= last}
            for rows in (self.table(), self.source)
        )
        assert table == source


SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 6))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", COVERING | UNCOVERING)
def test_each_step_gives_a_full_build_or_is_refused(duck, monkeypatch, form, seed):
    play = Play(duck, monkeypatch, form, seed)
    for kind in ["day", "run", *play.rng.choices(STEPS, k=24), "run"]:
        play.step(kind)
    assert play.successes
