def score(row):
    raise AssertionError("probes generate this table's rows")
