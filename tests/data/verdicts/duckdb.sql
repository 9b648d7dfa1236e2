CREATE SCHEMA eu;
CREATE SCHEMA us;
CREATE TABLE eu.sales (id INT, amount DECIMAL(18,2));
CREATE TABLE us.sales (id INT, total DOUBLE);
CREATE TABLE pets (
  id INT, name TEXT, kind TEXT, born DATE, seen TIMESTAMP, price DOUBLE, is_tame BOOLEAN,
  tags TEXT[], size STRUCT(w INT, h INT), doc JSON, "Unit Price" INT
);

-- pass: a CTE does not hide a table with the same last name
-- reads: eu.sales, us.sales
WITH sales AS (SELECT id FROM eu.sales) SELECT id FROM sales UNION ALL SELECT id FROM us.sales
-- pass: a CTE reads the table that it is named after
-- reads: pets
WITH pets AS (SELECT id FROM pets) SELECT id FROM pets
-- pass: a CTE in a subquery hides nothing outside it
-- reads: pets
SELECT name FROM pets WHERE id IN (WITH pets AS (SELECT 1 AS n) SELECT n FROM pets)
-- pass: an early CTE reads the table that a later one is named after
-- reads: pets
WITH a AS (SELECT name FROM pets), pets AS (SELECT 1 AS n) SELECT name, n FROM a, pets
-- pass: a CTE is found in any case
-- reads: pets
WITH "Recent" AS (SELECT id FROM pets) SELECT id FROM RECENT
-- pass: a table function is no table
-- reads:
-- gives: range BIGINT
SELECT * FROM range(3) WHERE range > 1
-- pass: UNNEST in FROM
-- gives: tag TEXT
SELECT tag FROM pets, UNNEST(tags) AS u(tag) WHERE tag = name
-- pass: a recursive CTE
-- reads: pets
WITH RECURSIVE r(x, y, n) AS (
  SELECT id, id, 0 FROM pets UNION ALL SELECT y, x, n + 1 FROM r WHERE n < 1
) SELECT x FROM r
-- pass: an alias is used later in the list
-- gives: tax DOUBLE, dbl DOUBLE
SELECT price + 1 AS tax, tax * 2 AS dbl FROM pets
-- pass: a column beats an alias in WHERE
SELECT CAST(id AS TEXT) AS id FROM pets WHERE id > 1
-- pass: an alias beats a column in HAVING
SELECT count(*) AS name FROM pets GROUP BY kind HAVING name > 1
-- pass: comments and strings name no table
-- reads: pets
SELECT 'from ghost; --' AS s, EXTRACT(year FROM born) AS y /* join phantom */ FROM pets -- a; from spook
-- pass: a comment ends the query
SELECT 1 AS n -- note
-- pass: a comment follows the semicolon
SELECT 1 AS n; -- done
-- pass: columns are qualified by schema and table
SELECT eu.sales.id, us.sales.total FROM eu.sales, us.sales WHERE eu.sales.id = us.sales.id
-- pass: columns are qualified by the table's last name
SELECT sales.id, sales.* EXCLUDE (id) FROM eu.sales
-- pass: friendly syntax
FROM pets SELECT kind, n: count(*), name.upper().trim() AS loud, GROUP BY ALL ORDER BY ALL
-- pass: lambdas and comprehensions
SELECT list_transform(tags, x -> upper(x)) AS a, [t || '!' FOR t IN tags IF t <> name] AS b,
  list_filter(tags, lambda x, i: i > 1 AND x = name) AS c FROM pets
-- pass: structs
-- gives: w INT, h INT, area INT, box STRUCT(a INT, b TEXT)
SELECT size.*, p.size.w * size['h'] AS area, {'a': id, 'b': name} AS box FROM pets AS p
-- pass: JSON is compared with text
SELECT doc->>'a' AS a FROM pets WHERE doc->>'b' = name AND (doc->'c') = '1' AND (doc->>'n')::INT > id
-- pass: dates meet timestamps and text literals
SELECT id FROM pets WHERE born < seen AND seen > '2024-01-01' AND born <= now() AND id = '7'
-- pass: joins of every kind
SELECT id FROM pets JOIN eu.sales USING (id) SEMI JOIN us.sales AS u USING (id)
-- pass: windows and QUALIFY
SELECT id, row_number() OVER w AS n FROM pets WINDOW w AS (PARTITION BY kind ORDER BY born) QUALIFY n = 1
-- pass: a PIVOT that names its values
SELECT * FROM (SELECT kind, name, price FROM pets) PIVOT (sum(price) FOR kind IN ('cat', 'dog')) WHERE cat > 1
-- pass: UNPIVOT
SELECT * FROM (SELECT name, id, "Unit Price" FROM pets) UNPIVOT (v FOR k IN (id, "Unit Price")) WHERE v > 1 AND k <> name
-- pass: a PIVOT statement
-- reads: pets
PIVOT pets ON kind IN ('cat') USING count(*) GROUP BY name
-- pass: COLUMNS
SELECT max(COLUMNS('^(id|price)$')) FROM pets
-- pass: UNION BY NAME
-- gives: id INT, amount DECIMAL(18, 2), total DOUBLE
SELECT id, amount FROM eu.sales UNION ALL BY NAME SELECT total, id FROM us.sales
-- pass: NULL fits any column of a UNION
SELECT NULL AS d, 1 AS n UNION ALL SELECT born, price FROM pets UNION ALL SELECT NULL, NULL
-- pass: a script with a temporary table and a macro
-- reads: pets
-- gives: n DOUBLE
CREATE TEMP MACRO half(x) AS x / 2;
CREATE TEMP TABLE cats AS SELECT id FROM pets WHERE kind = 'cat';
INSERT INTO cats SELECT id FROM pets;
SELECT half(id) AS n FROM cats WHERE half(id) > 1;
-- pass: a parameter takes its type from its context
SELECT id FROM pets WHERE born = @run_date AND id > @least
-- pass: VALUES
-- gives: a INT, b TEXT
SELECT * FROM (VALUES (1, 'x'), (2, 'y')) AS v(a, b) WHERE a > 1
-- pass: rows are compared
SELECT id FROM pets WHERE (id, name) IN (SELECT id, kind FROM pets) AND (id, born) > (1, seen)
-- pass: GROUPING
SELECT kind, GROUPING(kind) AS g FROM pets GROUP BY ROLLUP (kind) HAVING GROUPING(kind) = 0
-- pass: a value is looked for in a list
SELECT id FROM pets WHERE name IN tags OR name = ANY(tags) OR id IN [1, 2]
-- pass: functions give the types that they do in DuckDB
SELECT id FROM pets WHERE date_trunc('month', seen) = born AND strftime(born, '%Y') = name
  AND year(born) = id AND date_diff('day', born, seen) > 3 AND seen - born > INTERVAL 1 DAY
  AND born - born > 3 AND epoch(seen) > price AND len(tags) = 1 AND tags[1] = name

-- unknown-column: a misspelt column
SELECT id,
  «nmae» FROM pets
-- unknown-column: a misspelt column after text that is not ASCII
SELECT 'żółć 猫' AS s, p.«nmae» FROM pets AS p
-- unknown-column: a misspelt alias
SELECT «q».id FROM pets AS p
-- unknown-column: a misspelt column in an unused CTE
WITH unused AS (SELECT «nope» FROM pets) SELECT id FROM pets
-- unknown-column: a misspelt column in a nested unused CTE
SELECT * FROM (WITH unused AS (SELECT «nope» FROM pets) SELECT id FROM pets)
-- not-grouped: a grouping mistake in an unused CTE
WITH unused AS (SELECT «name», count(*) FROM pets) SELECT id FROM pets
-- unknown-column: a misspelt column in EXCLUDE
SELECT * EXCLUDE («nmae») FROM pets
-- unknown-column: a misspelt column in USING
SELECT 1 FROM pets JOIN eu.sales USING («amount»)
-- unknown-column: text in double quotes
SELECT id FROM pets WHERE kind = «"cat"»
-- unknown-column: a mistake in a script's temporary table
CREATE TEMP TABLE cats AS SELECT id FROM pets;
SELECT «name» FROM cats
-- unknown-field: a misspelt field
SELECT size.«d» FROM pets
-- ambiguous-column: a column of two tables
SELECT «id» FROM pets, eu.sales
-- not-grouped: a column outside GROUP BY
SELECT kind,
  «name», count(*) FROM pets GROUP BY kind
-- invalid-query: an aggregate in WHERE
SELECT id FROM pets WHERE «sum»(id) > 1
-- unknown-function: a misspelt function
SELECT «uper»(name) FROM pets
-- bad-call: a function on the wrong type
SELECT «sum»(name) FROM pets
-- unknown-table: a misspelt table
SELECT id FROM «eu.slaes»
-- type-mismatch: text is compared with a number
SELECT id FROM pets WHERE «name» = id
-- type-mismatch: text is compared with a number literal
SELECT id FROM pets WHERE «name» IN (1, 2)
-- type-mismatch: a join of text to a number through a CTE and a function
WITH c AS (SELECT upper(name) AS loud FROM pets) SELECT 1 FROM c JOIN eu.sales AS s ON «c».loud = s.id
-- type-mismatch: USING joins text to a number
SELECT 1 FROM (SELECT name AS id FROM pets) JOIN eu.sales USING («id»)
-- type-mismatch: a subquery of another type
SELECT id FROM pets WHERE «name» IN (SELECT id FROM eu.sales)
-- type-mismatch: a literal that is no number
SELECT id FROM pets WHERE id = «'abc'»
-- type-mismatch: a literal that is no date
SELECT CAST(«'2024-13-45'» AS DATE) AS d
-- type-mismatch: a UNION of text and a date
SELECT name FROM pets UNION ALL
SELECT «born» FROM pets
-- type-mismatch: a UNION through stars
SELECT * FROM (SELECT name FROM pets) UNION ALL SELECT «*» FROM (SELECT id FROM pets)
-- type-mismatch: the arms of a CASE
SELECT CASE WHEN is_tame THEN id ELSE name END FROM pets
-- column-count: a UNION of two widths
SELECT id, name FROM pets UNION ALL
SELECT «id» FROM pets
-- syntax-error: a misspelt keyword
SELECT kind FROM pets
«grup» by kind
-- syntax-error: two commas
SELECT id,«,» name FROM pets
-- syntax-error: an open bracket
SELECT upper«(»name FROM pets
-- syntax-error: an open quote
SELECT «'»abc FROM pets
-- syntax-error: a misspelt SELECT
«selct» id FROM pets
-- bad-script: a script that writes to a source
«DELETE» FROM pets; SELECT 1
-- bad-script: a file with no query
/* nothing */
-- warn duplicate-column: two columns of one name
-- gives: id INT, id_1 INT
SELECT p.id, «s».id FROM pets AS p, eu.sales AS s

-- unchecked-columns: a source with unknown columns
SELECT a, upper(b) AS c, t.d.e FROM «legacy.things» AS t WHERE a > 1 GROUP BY a, c, t.d ORDER BY 1
-- unchecked-columns: a star over unknown columns
WITH c AS (SELECT * FROM legacy.things UNION ALL SELECT 1, 2) SELECT x, id FROM c JOIN pets USING (id)
-- unchecked-construct: a file is not read
SELECT * FROM read_csv('pets.csv')
-- unchecked-construct: a file is no table
-- reads:
SELECT * FROM 'pets.csv'
-- unchecked-statement: a statement that is not a query is not run
«COPY» pets TO 'stolen.csv'; SELECT 1 AS n
