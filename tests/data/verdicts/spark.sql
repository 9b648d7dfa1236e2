CREATE TABLE t (id INT, s STRING, a ARRAY<STRUCT<k: STRING, n: INT>>, m MAP<STRING, INT>)
USING delta PARTITIONED BY (day DATE);

-- pass: LATERAL VIEW
-- gives: k STRING, p INT, key STRING, day DATE
SELECT e.k, p, key, day FROM t LATERAL VIEW OUTER posexplode(a) x AS p, e LATERAL VIEW explode(m) y
-- pass: lambdas
SELECT transform(a, x -> x.n + id) AS l, m['k'] + a[0].n AS v FROM t
-- unknown-field: a misspelt field
SELECT e.«kk» FROM t LATERAL VIEW explode(a) x AS e
