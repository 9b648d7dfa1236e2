CREATE TABLE t (id int, i int, j int, b bigint, p numeric(12,2), u decimal(18,5), f double, r real, s text, w text, c text, k text, ok boolean, d date, e date, ts timestamp, tz timestamptz, a int[], doc json);
INSERT INTO t VALUES
(1, 7, 2, 9007199254740993, 10.05, 0.12345, 2.5, 0.5, 'Hello World', '12', 'US', 'a', true, '2024-01-31', '2024-03-01', '2024-01-31 23:59:59.5', '2024-03-10 07:30:00+00', [1,2,3], '{"n": 1, "s": "x", "o": {"k": 2.5}, "l": [1, 2]}'),
(2, -7, 2, -5, -2.50, -1.5, -0.5, 0.1, 'a_b%c', '-3', 'GBR', 'a', false, '2024-02-29', '2023-02-28', '2024-02-29 00:00:00', '2024-12-31 23:00:00+00', [], '{"n": null, "s": "", "l": []}'),
(3, 0, 0, 0, 0.00, 0, 0, 0, '', '0', 'D', 'b', true, '2023-12-31', '2023-12-31', '2023-12-31 12:00:00', '2021-01-03 00:00:00+00', [2,NULL], '{}'),
(4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
(5, 2000000000, -3, 3000000000, 9999999999.99, 100.1, 1.005, 3, '  ann@Example.org ', ' 42 ', 'US', 'b', false, '2021-01-03', '2025-06-15', '1969-12-31 23:59:58', '1999-07-04 16:05:09.25+00', [3,3,1], '{"n": 30, "s": "a b", "o": {"k": 1}, "l": ["s"]}'),
(6, 7, NULL, 1, 2.01, 3, 3.5, 2.25, 'a,b,,c', '7', 'US', 'a', NULL, '2024-12-30', NULL, '2024-06-09 08:05:03', NULL, [7], '{"n": -4}');
CREATE TABLE customers (id int PRIMARY KEY, name text, country text, joined date);
INSERT INTO customers VALUES (1, 'Ann', 'US', '2023-01-31'), (2, 'bob', 'GB', '2024-02-29'), (3, 'Cy', NULL, NULL), (4, '', 'US', '2024-01-01');
CREATE TABLE orders (id int PRIMARY KEY, customer_id int, status text, qty int, amount numeric(10,2), seen timestamp);
INSERT INTO orders VALUES (1, 1, 'paid', 2, 10.00, '2024-01-01 10:00'), (2, 1, 'paid', 3, 10.01, '2024-01-31 23:30'), (3, 1, 'refunded', 0, -5.25, '2024-02-01 00:00'), (4, 2, 'paid', 1, 10.00, '2024-02-29 12:00'), (5, NULL, NULL, NULL, NULL, NULL), (6, 2, 'placed', 7, 0.10, '2024-03-03 09:15');
-- everyday
p * 1.2
p * j
p - u
round(p * 0.075, 2)
round(p / nullif(j, 0), 2)
round(100.0 * j / nullif(i, 0), 1)
i / nullif(j, 0)
i // nullif(j, 0)
i % 2 = 0
j + 1 - j * 2
cast(ceil(i / 60) as int)
coalesce(p, 0) - coalesce(u, 0)
coalesce(s, 'unknown')
ifnull(i, 0)
if(ok, 'y', 'n')
case when p > 5 then 'high' when p > 0 then 'low' else 'none' end
case k when 'a' then 1 when 'b' then 2 end
case when j = 0 then null else i / j end
greatest(i, j)
least(p, 5)
abs(p)
floor(f)
p::int
f::int
w::int
w::decimal(8,2)
i::text
p::text
'#' || id
s || ' ' || k
concat(s, '-', i)
concat_ws(', ', s, k)
lower(trim(s))
upper(left(s, 1))
right(s, 2)
length(s)
substr(s, 1, 3)
substr(s, strpos(s, '@') + 1)
split_part(s, '@', 2)
replace(s, ' ', '_')
lpad(id::text, 5, '0')
md5(s)
starts_with(s, 'a')
s like 'H%'
s ilike '%example%'
s not like '%,%'
nullif(trim(s), '')
k in ('a', 'c')
i between 0 and 10
s is distinct from k
ok is not true
ok::int
not ok or i > 0
d + 7
d - e
d + interval 1 month
d - interval '1 year'
d + interval (j) day
ts + interval 90 minutes
ts::date
tz::date
d >= '2024-01-01'
ts < date '2024-02-01'
ts >= '2024-02-29'
tz > '2024-01-01'
date_trunc('month', d)::date
date_trunc('week', ts)
date_trunc('day', tz)
year(d) * 100 + month(d)
extract(dow from d) in (0, 6)
date_part('hour', ts)
date_diff('day', d, e)
date_diff('month', d, e)
strftime(d, '%Y-%m')
strftime(ts, '%d %b %Y %H:%M:%S')
sqrt(abs(f))
power(j, 2)
row_number() over (order by i, id)
rank() over (partition by k order by i desc)
dense_rank() over (order by s)
sum(p) over (order by id)
avg(p) over (order by id rows between 2 preceding and current row)
p - lag(p) over (order by id)
lead(d, 1, '9999-12-31') over (order by id)
ntile(4) over (order by id)
first_value(s) over (partition by k order by id)
select customer_id, count(*) n, sum(amount) total, avg(amount) mean, min(seen) first_seen from orders group by all
select status, round(avg(qty), 2) v, sum(qty) // 2 w, sum(qty) / 2 x from orders group by status
select count(*) filter (where status = 'paid') n, count(distinct customer_id) m, sum(qty * amount) v, count_if(qty > 1) w from orders
select c.id, c.name, coalesce(sum(o.amount), 0) v from customers c left join orders o on o.customer_id = c.id group by c.id, c.name
select seen::date as day, sum(amount) v from orders group by day having v > 1
select distinct on (customer_id) customer_id, id from orders order by customer_id, seen desc
select id from orders qualify row_number() over (partition by customer_id order by seen desc) = 1
select id from orders order by amount desc, id limit 2
select name from customers order by name desc limit 2
select id from customers c where not exists (select 1 from orders o where o.customer_id = c.id)
select id from customers where id not in (select customer_id from orders)
select id from orders where amount > (select avg(amount) from orders)
select bool_or(qty = 0) w, bool_and(amount > 0) x, min(status) y from orders
select * exclude (name) replace (id + 1 as id) from customers
select id, qty * 2 as twice, twice + 1 as more from orders where twice > 2
select id, amount v from orders union all select id, 0.125 from customers
select * from customers join (select customer_id as id, qty from orders) o using (id)
with recursive n(x) as (select 1 union all select x + 1 from n where x < 4) select x from n
select x * 2 v, y from (values (1, 'a'), (2.5, 'b')) v(x, y)
select coalesce(c.id, o.customer_id) k, o.id from customers c full join orders o on o.customer_id = c.id
-- edges
i / j
i // j
i % j
-i // 2
b // 2
b / 2
p / j
p // 2
p % 3
f / j
r * 3
r = 0.1
r > 1
i + i
b * b
i::smallint
0.1 + 0.2 = 0.3
u * 0.125
p * f
1e3
round(f)
round(f, 2)
round(id * 3 / 20, 1)
round(-id / 40, 2)
round(p)
round(i)
round(u, 3)
round(f::decimal(18,4), 2)
ceil(p)
ceil(i) / 2
sign(p)
sign(f)
ln(f)
exp(j)
f::text
ok::text
ts::text
d::text
s::int
w::double
'1.5'::int
j::boolean
try_cast(s as int)
i = '7'
p = '10.05'
coalesce(i, 0.5)
coalesce(f, p)
case when ok then d else ts end
greatest(p, u, null)
least(s, k)
nullif(i, 7.0)
i not in (7, null)
(i, j) = (7, 2)
s < 'a'
s || null
'a' || j + 1
substr(s, 0, 3)
substr(s, j)
left(s, -2)
right(s, 0)
rpad(s, 4, 'xy')
trim(s, 'Hd ')
trim(chr(160) || s)
replace(s, '', 'x')
strpos(s, '')
upper('é' || s)
s like 'a\_b%'
s like 'a!_b!%c' escape '!'
s like '%' || k || '%'
ts - e::timestamp
ts - tz > interval 1 day
d + j * interval 1 day
extract(epoch from ts - e::timestamp)
epoch(ts)
select array_agg(s order by s) v from t
d + interval '1 month 2 days'
d - interval 13 month
tz + interval 1 month
date_trunc('quarter', ts)
extract(week from d)
extract(isodow from d)
extract(doy from d)
extract(second from ts)
quarter(d)
date_diff('year', d, e)
date_diff('day', ts, e)
date_diff('hour', ts, e)
rank() over (order by i nulls first)
rank() over (order by i desc)
percent_rank() over (order by i)
lag(p, 1, 0.125) over (order by id)
sum(j) over (order by j range between 2 preceding and current row)
select count(i) a, sum(i) b, avg(i) c, min(s) d, bool_or(ok) g, count_if(ok) h from t where false
select count_if(ok) a from t where id = 4
select sum(ok) a, sum(b) // 2 b, sum(u) f, avg(u) g, stddev(f) h from t
select string_agg(s, ',' order by s desc) v from t
select distinct s from t order by s limit 3
select s v from t union select k from t order by v limit 3
select k, max(s) v from t group by k order by 2 limit 1
select distinct k from t qualify row_number() over (order by id) > 1 order by k limit 2
select (select amount from orders) v
select d v from t union all select ts from t
select null v union all select null union all select 1
select id from t union select 9 intersect select 9
select id, k from t union all by name select 'z' k, 0 id
select id from t anti join orders on t.i = orders.qty
select t.id from t semi join orders on t.i = orders.qty
select id from t order by id limit 50%
select id, x from t, unnest(a) u(x)
select c.id, l.qty from customers c left join lateral (select qty from orders o where o.customer_id = c.id order by qty desc limit 1) l on true
select k, ok, count(*) n from t group by rollup (k, ok)
select id, sum(j) over w v from t window w as (order by id)
select b, a from (select i, j from t) x(a, b)
