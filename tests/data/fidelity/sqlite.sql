CREATE TABLE t (id INTEGER, i INTEGER, j INTEGER, b INTEGER, p NUMERIC, f REAL, s TEXT, w TEXT, k TEXT, ok BOOLEAN, d DATE, e TEXT, ts DATETIME, doc TEXT);
INSERT INTO t VALUES
(1, 7, 2, 9007199254740993, 10.05, 2.5, 'Hello World', '12', 'a', 1, '2024-01-31', '2024-03-01', '2024-01-31 23:59:59', '{"n": 1, "s": "x"}'),
(2, -7, 2, -5, -2.5, -0.5, 'a_b%c', '-3.7x', 'a', 0, '2024-02-29', '2023-02-28T10:30:00', '2024-02-29 00:00:00', '{"n": null, "s": ""}'),
(3, 0, 0, 0, 0, 0, '', '0', 'b', 1, '2023-12-31', 'soon', '2023-12-31 12:00:00', '{}'),
(4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
(5, 2000000000, -3, 3000000000, 5, 1.005, '  Émile@Example.org ', ' 42 ', 'b', 0, '2021-01-03', '2025-06-15 01:02:03+02:00', '1969-12-31 23:59:58', '{"n": 2.5, "s": "a b"}'),
(6, 7, NULL, 1, 2.01, 3, 'a,b,,c', 'abc', 'a', NULL, '2024-12-30', '', '2024-06-09 08:05:03', '{"n": -4}');
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT, joined TEXT);
INSERT INTO customers VALUES (1, 'Ann', 'US', '2023-01-31'), (2, 'bob', 'GB', '2024-02-29'), (3, 'Cy', NULL, NULL), (4, '', 'US', '2024-01-01');
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, status TEXT, qty INTEGER, amount REAL, at TEXT);
INSERT INTO orders VALUES (1, 1, 'paid', 2, 10.0, '2024-01-01 10:00:00'), (2, 1, 'paid', 3, 10.01, '2024-01-31 23:30:00'), (3, 1, 'refunded', 0, -5.25, '2024-02-01 00:00:00'), (4, 2, 'paid', 1, 10.0, '2024-02-29 12:00:00'), (5, NULL, NULL, NULL, NULL, NULL), (6, 2, 'placed', 7, 0.1, '2024-03-03 09:15:00');
-- everyday
f * 1.2
p * j
i / j
i * 1.0 / j
cast(i as real) / j
round(100.0 * j / i, 1)
round(f * j, 2)
i % 2
abs(f)
coalesce(f, 0)
ifnull(s, 'unknown')
nullif(s, '')
iif(f > 1, 'high', 'low')
case when ok then f else 0 end
case k when 'a' then 1 else 0 end
ok = 1
max(i, j)
cast(w as integer)
cast(f as integer)
cast(i as text)
s || '-' || id
lower(trim(s))
upper(s)
length(s)
substr(s, 1, 3)
substr(s, instr(s, '@') + 1)
replace(s, ' ', '_')
s like 'hello%'
s not like '%,%'
k in ('a', 'c')
i between 0 and 10
s is not k
printf('%05d', id)
printf('%.2f', f)
date(ts)
date(e)
date(d, '+7 days')
date(d, 'start of month')
date(d, 'start of month', '+1 month', '-1 day')
date(ts, 'weekday 0', '-6 days')
datetime(ts, '+90 minutes')
datetime(i, 'unixepoch')
strftime('%Y-%m', e)
cast(strftime('%Y', d) as integer)
strftime('%w', d) in ('0', '6')
julianday(e) - julianday(d)
cast(julianday(ts) - julianday(d) as integer)
(strftime('%s', ts) - strftime('%s', d)) / 60
d >= '2024-01-01'
date(ts) between '2024-01-01' and '2024-02-29'
json_extract(doc, '$.s')
json_extract(doc, '$.n')
typeof(i)
row_number() over (order by i, id)
rank() over (partition by k order by i desc)
sum(f) over (order by id)
avg(f) over (order by id rows 2 preceding)
f - lag(f) over (order by id)
select customer_id, count(*) n, sum(amount) total, avg(qty) mean, min(at) first_at from orders group by 1
select status, round(sum(amount) / count(*), 2) v, sum(qty) / count(*) w from orders group by status
select sum(status = 'paid') n, avg(status = 'paid') m, count(distinct customer_id) c, total(amount) v from orders
select c.id, c.name, coalesce(sum(o.amount), 0) v from customers c left join orders o on o.customer_id = c.id group by c.id
select c.name, count(*) n from orders o join customers c on c.id = o.customer_id group by o.customer_id
select customer_id, status, max(at) v from orders where at is not null group by customer_id
select strftime('%Y-%m', at) m, sum(amount) v from orders group by m having v > 1
select date(at) m, count(*) n from orders group by date(at)
select customer_id, group_concat(status, ', ') v, group_concat(distinct status) w from orders group by 1
select id from orders order by amount, id limit 2
select id from customers where id not in (select customer_id from orders)
select id from customers c where exists (select 1 from orders o where o.customer_id = c.id and o.at >= c.joined)
select id from orders where amount > (select avg(amount) from orders)
select id, amount / qty v from orders
select id from (select id, row_number() over (partition by customer_id order by at desc) n from orders) where n = 1
with recursive days(d) as (select '2024-02-27' union all select date(d, '+1 day') from days where d < '2024-03-01') select d from days
select id, amount v from orders union all select id, 0 from customers
-- edges
7 / 2
-i / 2
1 / 0
f / j
p / 2
p / j
p * 2 / 4
p / 2.0
i % j
f % 2
mod(f, 2)
i * i
b * b
b + 1
0.1 + 0.2 = 0.3
p + 0.1
ok + 1
-ok
(i > 0) + (j > 0)
coalesce(ok, 0)
not i
i and f
coalesce(f, 1) / 2
(case when ok then 1 else 2.5 end) / 2
coalesce(f, 0) || ''
w + 1
w * 1.5
w = 12
i = '7'
strftime('%Y', d) = 2024
d < '2025'
d = ts
d < ts
ts > '2024-01-31'
ts >= '2024-02-29T00:00:00'
coalesce(d, e)
coalesce(i, s)
min(f, j)
min(s, k)
nullif(i, 7.0)
round(f)
round(f, 2)
round(p, 1)
round(i, -1)
round(2.675, 2)
round(f * 1.15, 2)
ceil(f)
floor(i)
sign(f)
sqrt(f)
ln(j)
log(abs(i) + 1)
pow(j, 2)
cast(w as real)
cast(w as numeric)
cast(e as date)
cast(d as integer)
cast(f as text)
cast(p as text)
cast(f * 1e20 as text)
cast(f / 3 as text)
cast(ok as text)
cast(s as varchar(2))
cast(i as boolean)
f || ''
d || ' ' || ts
length(i)
length(d)
substr(d, 1, 7)
substr(s, 0, 3)
substr(s, -3)
substr(s, -3, 2)
substr(s, -20, 12)
substr(s, 4, -2)
substr(s, j, j)
substr(s, 0)
instr(s, '')
replace(s, '', 'x')
ltrim(s, ' H')
rtrim(s)
unicode(s)
hex(s)
'A' like 'a'
s like '%émile%'
s like 'a\_b%'
s like 'a!_b%' escape '!'
i like '7%'
s glob 'H*'
s not glob '[a-c]?b*'
s = 'hello world' collate nocase
printf('%s is %d%%', s, f)
date(d, '+1 month')
date(d, '-1 year')
date(d, '+' || id || ' days')
date(d, 'start of year')
date(d, 'localtime')
date('2023-02-30')
date(i)
time(e)
datetime(e)
datetime(d, '-1 second')
unixepoch(ts)
julianday(ts)
strftime('%j %W %H:%M:%f', ts)
strftime('%d/%m/%Y', d, '+1 day')
strftime('%s', e)
date(ts) = d
date(ts) || 'x'
cast(json_extract(doc, '$.n') as real)
doc ->> 's'
(i, j) = (7, 2)
i in (7, null)
i is 7
ok is true
rank() over (order by i)
lag(f, 1, 0) over (order by id)
lag(i, 1, 0.5) over (order by id)
sum(j) over (order by j range between 2 preceding and current row)
ntile(4) over (order by id)
select count(i) a, sum(i) b, avg(i) c, total(i) d, min(s) e, group_concat(s) f from t where 0
select id, count(*) n from t where 0
select sum(p) a, avg(p) b, sum(ok) c, max(ok) d, max(d) e, sum(b) f from t
select sum(w) v from t
select sum(p) / count(*) v from t where id in (3, 5)
select group_concat(f) a, group_concat(i, '') b from t
select k, s from t group by k
select s, min(j) v from t
select k, id, max(f) - min(f) v from t group by k
select id from t where i
select id from t where w
select id from t order by s desc, id limit 3
select id from t order by id limit -1 offset 4
select i v from t union select s from t
select i v from t union select 9 intersect select 9
with x as (select id, coalesce(f, 1) v from t) select id, v / 2 w from x
select x / 2 v from (select 1 x union all select 2.5)
with recursive n(x) as (select 1 union all select x * 1.5 from n where x < 3) select x from n
select id from t where w in (select qty from orders)
select t.id from t join (select cast(id as text) id from orders) o using (id)
select (select qty from orders order by id) v
select t.id, value from t, json_each(doc)
