CREATE TABLE t (id NUMBER(38,0), s VARCHAR, d DATE, v VARIANT, "lower" INT);

-- pass: names fold to upper case
SELECT id + 1 AS x, x * 2 AS y, "ID", "lower" FROM T QUALIFY ROW_NUMBER() OVER (ORDER BY x) = 1
-- pass: everyday functions
SELECT IFF(id > 1, s, 'x') AS a, DATEADD(day, 1, d) AS b, v:k::STRING AS c, NVL(id, 0) AS e FROM t
-- warn type-mismatch: text is compared with a number
SELECT id FROM t WHERE «s» > id
-- type-mismatch: a date is compared with a number
SELECT id FROM t WHERE «d» > id
-- unknown-column: a name that needs quotes
SELECT «lower» FROM t
