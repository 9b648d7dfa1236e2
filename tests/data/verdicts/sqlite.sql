CREATE TABLE t (id INTEGER PRIMARY KEY, s TEXT, f REAL, d DATE, b BOOLEAN);

-- pass: recursion needs no keyword
-- reads: t
WITH r(n) AS (SELECT id FROM t UNION ALL SELECT n + 1 FROM r WHERE n < 5) SELECT n FROM r
-- pass: any column may stand beside an aggregate
SELECT s, f, max(id) AS top FROM t GROUP BY s
-- pass: dates are text and booleans are numbers
SELECT id FROM t WHERE d > '2024' AND b = 1 AND d = s AND rowid > 0
-- pass: integers are wide, and divide whole
-- gives: a INTEGER, b INTEGER
SELECT CAST(3000000000 AS INTEGER) AS a, id / 2 AS b FROM t WHERE a > 1
-- pass: a double-quoted word that is no column is text
SELECT id FROM t WHERE s = "something else"
-- warn type-mismatch: text is compared with a number
SELECT id FROM t WHERE «s» > id
-- unknown-column: a misspelt column
SELECT «idd» FROM t
-- pass: any type goes into any function
SELECT upper(id) AS a, abs(s) AS b, substr(d, 1, 4) AS c, s + 1 AS e FROM t WHERE f
-- pass: json_each has its columns
SELECT e.key, e.value, length(s -> 'a') AS x FROM t, json_each(t.s) AS e WHERE e.value > 1
-- pass: an order after a UNION may name a column of any part
SELECT lower(s) AS x, id FROM t UNION SELECT s, f FROM t ORDER BY f, lower(s)
-- syntax-error: a cast with colons
SELECT s«::»int AS x FROM t
-- syntax-error: ILIKE
SELECT id FROM t WHERE s «ILIKE» 'a%'
-- syntax-error: an interval
SELECT d + «INTERVAL» '1 day' FROM t
-- syntax-error: brackets around a part of a UNION
SELECT id FROM t UNION «(»SELECT id FROM t)
-- unknown-function: a function of another engine
SELECT «date_trunc»('month', d) AS x FROM t
-- bad-call: an argument too many
SELECT «round»(f, 1, 2) AS x FROM t
-- bad-call: DISTINCT with a separator
SELECT «group_concat»(DISTINCT s, ',') AS x FROM t
-- invalid-query: a row as a column
SELECT («id», s) AS x FROM t
-- invalid-query: an order after a UNION by something else
SELECT s FROM t UNION SELECT s FROM t ORDER BY «length»(s)
