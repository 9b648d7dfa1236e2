-- One query on each line. After a change, run `python tools/spark.py verdicts`.
SELECT customer, count(*) AS n, sum(total) AS a, avg(weight) AS b, max(placed) AS c FROM orders GROUP BY customer
SELECT status, count(DISTINCT customer, day) AS n, count_if(paid) AS p, sum(customer) AS s FROM orders GROUP BY ALL
SELECT status, collect_list(id) AS a, collect_set(day) AS b, first(total, true) AS c, last(weight) AS d FROM orders GROUP BY 1
SELECT percentile_approx(total, 0.5) AS a, percentile(weight, array(0.1, 0.9)) AS b, median(customer) AS c FROM orders
SELECT approx_count_distinct(id) AS a, max_by(status, placed) AS b, bool_and(paid) AS c, stddev(weight) AS d, mode(status) AS e FROM orders
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY weight) AS a, sum(total) FILTER (WHERE paid) AS b FROM orders
SELECT status, day, grouping(status) AS g, grouping_id() AS h, sum(weight) AS w FROM orders GROUP BY ROLLUP (status, day)
SELECT status, day, sum(weight) AS w FROM orders GROUP BY status, day WITH CUBE
SELECT status, sum(weight) AS w FROM orders GROUP BY status GROUPING SETS ((status), ()) HAVING w > 1 ORDER BY w
SELECT concat_ws(',', sort_array(collect_set(status))) AS a, array_join(array_agg(status), '-') AS b FROM orders
SELECT listagg(status, ',') WITHIN GROUP (ORDER BY id) AS a, any_value(day) AS b, corr(weight, total) AS c FROM orders
SELECT id, row_number() OVER (PARTITION BY customer ORDER BY placed DESC) AS n, lag(total, 1, 0) OVER (ORDER BY id) AS p FROM orders
SELECT rank() OVER w AS a, ntile(4) OVER w AS b, percent_rank() OVER w AS c, nth_value(status, 2) OVER w AS d FROM orders WINDOW w AS (ORDER BY weight)
SELECT last(status, true) OVER (ORDER BY day ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS a, first_value(total) IGNORE NULLS OVER (ORDER BY id) AS b FROM orders
SELECT sum(weight) OVER (ORDER BY placed RANGE BETWEEN INTERVAL 7 DAYS PRECEDING AND CURRENT ROW) AS a, collect_list(id) OVER (PARTITION BY day) AS b FROM orders
SELECT row_number() OVER (PARTITION BY customer) AS n FROM orders
SELECT id FROM orders QUALIFY row_number() OVER (PARTITION BY customer ORDER BY placed) = 1
SELECT date_add(day, 1) AS a, date_sub(placed, 7) AS b, datediff(placed, day) AS c, add_months(day, -1) AS d FROM orders
SELECT date_format(placed, 'yyyy-MM') AS a, to_date(status, 'yyyyMMdd') AS b, to_timestamp(status) AS c, to_date(placed) AS d FROM orders
SELECT year(day) AS a, month(placed) AS b, dayofweek(day) AS c, weekofyear(day) AS d, hour(placed) AS e, quarter(day) AS f FROM orders
SELECT date_trunc('month', day) AS a, trunc(day, 'MM') AS b, last_day(day) AS c, next_day(day, 'MO') AS d, months_between(placed, day) AS e FROM orders
SELECT unix_timestamp(placed) AS a, from_unixtime(id) AS b, timestamp_millis(id) AS c, from_utc_timestamp(placed, 'UTC') AS d FROM orders
SELECT timestampadd(HOUR, 1, placed) AS a, timestampdiff(MINUTE, placed, current_timestamp()) AS b, datediff(DAY, day, current_date) AS c, dateadd(DAY, 1, day) AS d FROM orders
SELECT extract(YEAR FROM day) AS a, date_part('DOW', placed) AS b, extract(SECOND FROM placed) AS c, make_date(2024, customer, 1) AS d FROM orders
SELECT day + 1 AS a, day - INTERVAL 1 MONTH AS b, placed + INTERVAL '2' HOUR AS c, day - day AS d, placed - placed AS e FROM orders
SELECT id FROM orders WHERE day >= '2024-01-01' AND placed < current_date() - INTERVAL 30 DAYS AND day BETWEEN DATE '2020-01-01' AND now()
SELECT day + INTERVAL '1 day' AS a, placed - INTERVAL 1 DAY 2 HOURS AS b, day + make_interval(0, 1) AS c FROM orders
SELECT window(placed, '1 hour') AS w, count(*) AS n FROM orders GROUP BY window(placed, '1 hour')
SELECT window.start AS s, count(*) AS n FROM orders GROUP BY window(placed, '1 hour')
SELECT upper(status) AS a, length(status) AS b, substr(status, 1, 2) AS c, concat(status, id) AS d, status || id AS e FROM orders
SELECT split(status, ',')[0] AS a, regexp_extract(status, '(a)', 1) AS b, regexp_replace(status, 'a', 'b') AS c, instr(status, 'a') AS d FROM orders
SELECT lpad(id, 8, '0') AS a, initcap(trim(status)) AS b, split_part(status, '-', 1) AS c, substring_index(status, '.', 2) AS d, left(status, 1) AS e FROM orders
SELECT trim(BOTH 'x' FROM status) AS a, substring(status FROM 2 FOR 1) AS b, position('a' IN status) AS c, locate('a', status) AS d, overlay(status PLACING 'x' FROM 1) AS e FROM orders
SELECT md5(status) AS a, sha2(concat_ws('|', id, status), 256) AS b, hash(id, status) AS c, xxhash64(id) AS d, base64(unhex(status)) AS e FROM orders
SELECT id FROM orders WHERE status RLIKE '^a' OR status ILIKE 'b%' OR status LIKE ANY ('c%', 'd%') OR startswith(status, 'e') OR status <=> NULL
SELECT format_number(weight, 2) AS a, format_string('%d', id) AS b, translate(status, 'a', 'b') AS c, levenshtein(status, 'a') AS d, parse_url(status, 'HOST') AS e FROM orders
SELECT round(weight, 1) AS a, floor(weight) AS b, ceil(total) AS c, abs(customer) AS d, pow(customer, 2) AS e, pmod(id, 3) AS f FROM orders
SELECT id / 2 AS a, id DIV 2 AS b, customer % 2 AS c, customer + id AS d, total * 2 AS e, weight * total AS f, -customer AS g, id & 1 AS h FROM orders
SELECT try_divide(weight, customer) AS a, try_cast(status AS INT) AS b, int(weight) AS c, string(id) AS d, status::DOUBLE AS e, 1L AS f, 2.5D AS g FROM orders
SELECT status + 1 AS a, sum(status) AS b, abs(status) AS c FROM orders GROUP BY status
SELECT if(paid, total, 0) AS a, nvl(status, 'none') AS b, nvl2(day, 1, 0) AS c, coalesce(customer, id) AS d, nullif(weight, 0) AS e, greatest(day, current_date) AS f FROM orders
SELECT CASE WHEN paid THEN 'y' WHEN weight > 1 THEN status END AS a, decode(customer, 1, 'a', 'b') AS b, isnull(day) AS c, NOT paid AS d FROM orders
SELECT size(tags) AS a, array_contains(tags, 'a') AS b, element_at(tags, 1) AS c, tags[0] AS d, array_distinct(tags) AS e, slice(tags, 1, 2) AS f FROM orders
SELECT array(id, customer) AS a, array_union(tags, array('x')) AS b, concat(tags, tags) AS c, flatten(array(tags)) AS d, array_max(tags) AS e, sequence(1, customer) AS f FROM orders
SELECT arrays_zip(tags, items) AS a, array_position(tags, 'a') AS b, array_repeat(id, 2) AS c, reverse(tags) AS d, try_element_at(items, 1).sku AS e FROM orders
SELECT transform(items, x -> x.qty * 2) AS a, filter(items, x -> x.qty > customer) AS b, exists(tags, t -> t = status) AS c, forall(tags, t -> length(t) > 1) AS d FROM orders
SELECT aggregate(items, 0, (acc, x) -> acc + x.qty) AS a, aggregate(items, 0D, (acc, x) -> acc + x.qty, acc -> acc > weight) AS b FROM orders
SELECT transform(tags, (t, i) -> concat(t, i)) AS a, zip_with(tags, items, (t, x) -> named_struct('t', t, 'q', x.qty)) AS b FROM orders
SELECT array_sort(items, (l, r) -> CASE WHEN l.qty < r.qty THEN -1 ELSE 1 END) AS a, size(filter(tags, t -> t IS NOT NULL)) AS b FROM orders
SELECT transform(filter(items, x -> x.sku LIKE 'a%'), x -> upper(x.sku)) AS a, transform(items, x -> transform(tags, t -> x.qty + length(t))) AS b FROM orders
SELECT aggregate(items, 0, (acc, x) -> acc + x.quantity) AS a FROM orders
SELECT counts['a'] AS a, map_keys(counts) AS b, map_values(counts) AS c, element_at(counts, 'a') AS d, map('a', id) AS e, map_entries(counts) AS f FROM orders
SELECT map_filter(counts, (k, v) -> v > 1) AS a, transform_values(counts, (k, v) -> v * weight) AS b, transform_keys(counts, (k, v) -> upper(k)) AS c FROM orders
SELECT map_from_entries(items) AS a, map_from_arrays(tags, tags) AS b, str_to_map(status) AS c, map_concat(counts, counts) AS d, counts.a AS e FROM orders
SELECT named_struct('a', id, 'b', status) AS a, struct(id, weight + 1, day AS d) AS b, address.city AS c, items.sku AS d, items[0].qty AS e FROM orders
SELECT address.*, id FROM orders
SELECT max(struct(placed, status)).status AS a, collect_list(named_struct('d', day)) AS b FROM orders
SELECT get_json_object(profile, '$.a') AS a, from_json(profile, 'a INT, b ARRAY<STRING>').b AS b, to_json(struct(name, born)) AS c, from_json(profile, 'map<string,string>') AS d FROM customers
SELECT variant_get(parse_json(profile), '$.a', 'int') AS a, parse_json(profile):a.b::STRING AS b, to_json(struct(*)) AS c FROM customers
SELECT id, t FROM orders LATERAL VIEW explode(tags) x AS t
SELECT id, p, i.sku FROM orders LATERAL VIEW OUTER posexplode(items) x AS p, i WHERE i.qty > 1
SELECT k, sum(v) AS n FROM orders LATERAL VIEW explode(counts) AS k, v GROUP BY k
SELECT pos, key, value FROM orders LATERAL VIEW posexplode(counts) x
SELECT id, x.sku, qty FROM orders LATERAL VIEW inline(items) x
SELECT id, s, q, t FROM orders LATERAL VIEW inline_outer(items) x AS s, q LATERAL VIEW explode_outer(split(status, ',')) y AS t
SELECT a, b FROM customers LATERAL VIEW json_tuple(profile, 'a', 'b') j AS a, b
SELECT k, v FROM orders LATERAL VIEW stack(2, 'a', id, 'b', id) s AS k, v
SELECT id, s, q FROM orders LATERAL VIEW inline(items) x s, q
SELECT id, explode(tags) AS t FROM orders
SELECT any(paid) AS a, first_value(status, true) AS b, last_value(day) AS c, some(weight > 1) AS d FROM orders
SELECT map('a', weight + 1, 'b', -1) AS a, map_keys(map(day, upper(status))) AS b, element_at(map(1, tags), 1)[0] AS c FROM orders
SELECT col FROM (SELECT explode_outer(tags) FROM orders)
SELECT id, explode(counts) AS (k, v) FROM orders
SELECT id, explode(counts) FROM orders
SELECT *, posexplode(scores) FROM customers
SELECT id, inline(items) FROM orders
SELECT id, stack(2, 'w', weight, 'x', weight * 2) AS (k, v) FROM orders
SELECT i.sku FROM (SELECT explode(items) AS i FROM orders)
SELECT explode(sequence(DATE '2024-01-01', DATE '2024-02-01', INTERVAL 1 DAY)) AS d
SELECT o.id, e.t FROM orders o, LATERAL explode(o.tags) AS e(t)
SELECT id * 2 AS a FROM range(10)
SELECT col + 1 AS a FROM explode(array(1, 2))
SELECT a, b FROM VALUES (1, 'x'), (2, 'y') AS v(a, b)
SELECT * FROM (SELECT customer, status, weight FROM orders) PIVOT (sum(weight) FOR status IN ('new', 'done' AS closed))
SELECT customer, a_s, b_n FROM (SELECT customer, status, weight FROM orders) PIVOT (sum(weight) AS s, count(weight) AS n FOR status IN ('a' AS a, 'b' AS b))
SELECT customer, `2024` FROM (SELECT customer, year(day) AS y, weight FROM orders) PIVOT (avg(weight) FOR y IN (2023, 2024))
SELECT * FROM (SELECT id, weight, weight * 2 AS twice FROM orders) UNPIVOT (v FOR k IN (weight, twice))
SELECT o.id FROM orders o LEFT SEMI JOIN customers c ON c.customer = o.customer
SELECT * FROM customers c LEFT ANTI JOIN orders o USING (customer)
SELECT c.name FROM orders o LEFT SEMI JOIN customers c ON c.customer = o.customer
SELECT /*+ BROADCAST(c) */ name, sum(total) AS t FROM orders o JOIN customers c ON o.customer = c.customer AND day > born GROUP BY name
SELECT * EXCEPT (tags, counts, items, address) FROM orders
SELECT * EXCEPT (address.zip, tags, counts, items) FROM orders
SELECT weight * 2 AS twice, twice + 1 AS more FROM orders ORDER BY more
SELECT weight * 2 AS twice FROM orders WHERE twice > 1
SELECT id, status FROM orders DISTRIBUTE BY customer SORT BY placed
SELECT id FROM orders TABLESAMPLE (10 PERCENT) CLUSTER BY id LIMIT 5
SELECT id, status FROM orders UNION ALL SELECT customer, name FROM customers
SELECT id FROM orders MINUS SELECT customer FROM customers
SELECT id, (SELECT max(born) FROM customers c WHERE c.customer = o.customer) AS b FROM orders o WHERE EXISTS (SELECT 1 FROM customers) AND id IN (1, 2)
WITH daily AS (SELECT day, sum(total) AS t FROM orders WHERE paid GROUP BY day) SELECT day, t / sum(t) OVER () AS share FROM daily
SELECT status, weight FROM orders GROUP BY status
SELECT "text" AS a, uuid() AS b, rand(1) AS c, monotonically_increasing_id() AS d, current_user() AS e, typeof(id) AS f FROM orders
SELECT DISTINCT ON (customer) id FROM orders
SELECT TOP 3 id FROM orders
SELECT CAST(placed AS DATE) AS a, CAST(id AS STRING) AS b, CAST(tags AS STRING) AS c, CAST(placed AS LONG) AS d, CAST(array() AS ARRAY<INT>) AS e FROM orders
