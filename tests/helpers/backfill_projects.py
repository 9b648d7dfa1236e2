"""A daily table `t` to backfill, and the steps of a reviewed backfill of it."""

from datetime import date, timedelta

BY_DAY = {"incremental_by_time": {"timestamp_column": "d", "start_date": "2024-03-01"}}
SUMS = "select d, sum(n) as n from src group by d"
RUNNING_TOTAL = """
    select d, {% if not is_init() %} (select max(total) from t) + {% endif %}
      sum(sum(n)) over (order by d) as total
    from src where d >= '{{ cutoff }}' group by d
"""
STRIKE = """
    import os, signal, time
    from pathlib import Path

    def strike(session):
        fault = Path("fault")
        name, left = fault.read_text().split() if fault.exists() else ("", -1)
        if int(left) > 0:
            fault.write_text(f"{name} {int(left) - 1}")
        elif name:
            fault.unlink()
            os.kill(os.getpid(), signal.Signals[name])
            while not session.is_stopped:
                time.sleep(0.001)
"""
"""A plugin that raises the signal that the file `fault` names, after so many statements."""
FILE = "sql/t/backfill.yaml"
STAGING, BACKUP = "t__napkin_backfill_20240601", "t__napkin_backup_20240601"
ENTRY = """\
2024-06-01:
  start_date: 2024-03-02
  end_date: 2024-03-04
  excluded_dates:
  - 2024-03-03
  reason: Late rows
  watchers: [ann@example.org]
  status: Initiate
  shredder_mitigation: false
"""


def prepare(db, sql=SUMS, count=5, builds=True, **settings):
    """Builds t from a source in which each day has n = 1, and then makes that 2."""
    days = (date(2024, 3, 1) + timedelta(n) for n in range(count))
    values = ", ".join(f"('{day}', 1)" for day in days)
    db.execute("CREATE TABLE src (d DATE, n INT)", f"INSERT INTO src VALUES {values}")
    db.folder.write("specs/strike.py", STRIKE)
    db.spec({"t": {"sql": sql, "create_action": BY_DAY, **settings}}, plugins=["strike.py"])
    if builds:
        db.run()
    db.execute("UPDATE src SET n = 2")


def values(db, table="t"):
    """The table's second column, in the order of its days."""
    return [row[1] for row in db.execute(f"SELECT * FROM {table} ORDER BY d")]


def backfill_command(db, *words, status=0):
    """Runs `napkin backfill` and asserts its exit status."""
    run = db.folder.napkin("backfill", *words)
    assert run.status == status, run.out + run.err
    return run


def reviewed(db):
    """Initiates the backfill of ENTRY, and marks it as ready to complete."""
    db.folder.write(FILE, ENTRY)
    backfill_command(db, "initiate", "t")
    db.folder.edit(FILE, "Initiate", "Complete")
