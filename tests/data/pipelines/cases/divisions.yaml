parser_dialect: postgres
tables:
  clean.case_guard:
    create_action:
      sql_query:
        query: |
          select id, case when units = 0 then 0 else total / units end as x from raw.orders
  clean.case_guard_on_a_count:
    create_action:
      sql_query:
        query: |
          select c.id, case when count(o.id) > 0 then 100 / count(o.id) end as x
          from raw.customers c left join raw.orders o on o.customer_id = c.id group by c.id
  clean.filter_guard:
    create_action:
      sql_query:
        query: |
          select customer_id, sum(total / units) filter (where units > 0) as x from raw.orders group by 1
  clean.where_guard:
    create_action:
      sql_query:
        query: |
          select id, total / units as x from raw.orders where units <> 0
  clean.guard_in_an_outer_query:
    create_action:
      sql_query:
        query: |
          select * from (select id, units, total / units as x from raw.orders) o where units > 0
  clean.having_guard:
    create_action:
      sql_query:
        query: |
          select customer_id, sum(total) / sum(units) as x from raw.orders group by 1 having sum(units) > 0
  clean.guard_upstream:
    create_action:
      sql_query:
        query: |
          select id, x / id as y from clean.where_guard
  clean.greatest_guard:
    create_action:
      sql_query:
        query: |
          select id, total / greatest(units, 1) as x, total / coalesce(nullif(units, 0), 1) as y from raw.orders
  clean.grouped_by_a_quotient:
    key: [x]
    create_action:
      sql_query:
        query: |
          select units / boxes as x, count(*) as n from raw.orders group by units / boxes
  clean.distinct_quotient_in_order:
    create_action:
      sql_query:
        query: |
          select distinct units / boxes as x from raw.orders order by units / boxes
  clean.interval_over_a_number:
    create_action:
      sql_query:
        query: |
          select id, (shipped_at - ordered_at) / boxes as x from raw.orders
  clean.window_divisor:
    create_action:
      sql_query:
        query: |
          select id, 1.0 * boxes / sum(boxes) over (partition by customer_id) as x,
            1.0 / count(*) over w as y, 1.0 / row_number() over w as z
          from raw.orders window w as (order by id)
  clean.undeclared_measure:
    create_action:
      sql_query:
        query: |
          select id, total / weight as x, weight / total as y, units % id as z from raw.orders
  clean.sum_of_an_undeclared_measure:
    create_action:
      sql_query:
        query: |
          select order_id, amount / sum(amount) over (partition by order_id) as x from raw.payments
  clean.undeclared_measure_beside_a_literal:
    create_action:
      sql_query:
        query: |
          select id, case when weight >= 0 then total / weight end as x, total = 0 as is_free, 5 / total as y from raw.orders
  clean.count_of_a_group:
    create_action:
      sql_query:
        query: |
          select status, sum(total) / count(*) as x, sum(total) / count(total) as y from raw.orders group by 1
  clean.null_over_zero:
    create_action:
      sql_query:
        query: |
          select c.id, sum(o.total) / count(o.id) as x
          from raw.customers c left join raw.orders o on o.customer_id = c.id group by c.id
  clean.subquery_divisor:
    create_action:
      sql_query:
        query: |
          select status, count(*) * 1.0 / (select count(*) from raw.orders) as x from raw.orders group by 1
  clean.cast_divisor:
    create_action:
      sql_query:
        query: |
          select id, total / boxes::numeric(10, 2) as x, total / cast(boxes as double precision) as y, total / -boxes as z from raw.orders
  clean.constant_divisors:
    create_action:
      sql_query:
        query: |
          select id, total / (60 * 60) as x, total / 1e3 as y, total / power(10, 2) as z, mod(id, 2) as w from raw.orders
  clean.slashes_in_text:
    create_action:
      sql_query:
        query: |
          select id, name || '/' || country as x /* a / 0 */ from raw.customers where name like '%a%'
  clean.length_plus_one:
    create_action:
      sql_query:
        query: |
          select id, 100 / (length(name) + 1) as x, 100 / (units + 1) as y
          from raw.customers join (select customer_id as id, units from raw.orders) o using (id)
  division_by_zero.declared_zero:
    create_action:
      sql_query:
        query: |
          select id, total / units as x from raw.orders
  division_by_zero.modulo:
    create_action:
      sql_query:
        query: |
          select id, boxes % units as x from raw.orders
  division_by_zero.in_a_filter:
    create_action:
      sql_query:
        query: |
          select id from raw.orders where boxes / units > 1
  division_by_zero.in_an_aggregate:
    create_action:
      sql_query:
        query: |
          select avg(total / units) as x from raw.orders
  division_by_zero.nullif_of_the_wrong_side:
    create_action:
      sql_query:
        query: |
          select id, nullif(total, 0) / units as x from raw.orders
  division_by_zero.guard_on_another_column:
    create_action:
      sql_query:
        query: |
          select id, case when boxes > 0 then total / units end as x from raw.orders
  division_by_zero.default_of_zero:
    create_action:
      sql_query:
        query: |
          select id, boxes / coalesce(total, 0) as x from raw.orders
  division_by_zero.one_less:
    create_action:
      sql_query:
        query: |
          select status, sum(boxes) / (count(*) - 1) as x from raw.orders group by 1
  division_by_zero.one_less_of_all:
    create_action:
      sql_query:
        query: |
          select sum(boxes) / (count(*) - 1) as x from raw.orders where status = 'paid' and channel = 'web'
  division_by_zero.same_day:
    create_action:
      sql_query:
        query: |
          select id, total / (shipped_at::date - ordered_at::date) as x from raw.orders
  division_by_zero.no_row_matches:
    create_action:
      sql_query:
        query: |
          select count(*) * 1.0 / count(*) filter (where status = 'paid') as x from raw.orders
  division_by_zero.sum_of_all:
    create_action:
      sql_query:
        query: |
          select id, boxes * 1.0 / sum(units) over () as x from raw.orders
  division_by_zero.integer_quotient:
    create_action:
      sql_query:
        query: |
          select id, total / (boxes / 10) as x from raw.orders
  division_by_zero.range_of_a_group:
    create_action:
      sql_query:
        query: |
          select id, (boxes - min(boxes) over ()) * 1.0 / (max(boxes) over () - min(boxes) over ()) as x from raw.orders
  division_by_zero.behind_filters:
    create_action:
      sql_query:
        query: |
          select o.id, o.total / o.units as x
          from raw.orders o join raw.customers c on c.id = o.customer_id join raw.payments p on p.order_id = o.id
          where o.status = 'paid' and o.channel = 'web' and c.country = 'DE' and c.tier = 'pro' and p.method = 'card'
            and o.total > 500 and o.ordered_at >= '2024-06-01' and o.ordered_at < '2024-07-01'
  division_by_zero.lag:
    create_action:
      sql_query:
        query: |
          select id, boxes / lag(units) over (partition by customer_id order by id) as x from raw.orders
  clean.not_in_over_a_key:
    create_action:
      sql_query:
        query: |
          select id from raw.customers where id not in (select customer_id from raw.orders)
  clean.not_in_with_a_guard:
    create_action:
      sql_query:
        query: |
          select id from raw.customers where id not in (select referrer_id from raw.customers where referrer_id is not null)
  clean.not_in_with_a_comparison:
    create_action:
      sql_query:
        query: |
          select id from raw.customers where id not in (select referrer_id from raw.customers where referrer_id > 0)
  clean.not_in_a_list:
    create_action:
      sql_query:
        query: |
          select id from raw.orders where status not in ('a', 'b')
  clean.not_in_correlated:
    create_action:
      sql_query:
        query: |
          select id from raw.orders o where status not in (select method from raw.payments p where p.method = o.channel)
  not_in_null.subquery:
    create_action:
      sql_query:
        query: |
          select id from raw.customers where id not in (select referrer_id from raw.customers)
  not_in_null.negated:
    create_action:
      sql_query:
        query: |
          select id from raw.customers where not (id in (select referrer_id from raw.customers))
  not_in_null.negated_call:
    create_action:
      sql_query:
        query: |
          select id from raw.customers where not lower(email) in (select lower(name) from raw.customers)
  not_in_null.all:
    create_action:
      sql_query:
        query: |
          select id from raw.customers where id <> all (select referrer_id from raw.customers)
  not_in_null.cte:
    create_action:
      sql_query:
        query: |
          with referrers as (select distinct referrer_id from raw.customers where tier = 'pro')
          select count(*) as n from raw.customers where id not in (select * from referrers)
  not_in_null.outer_join:
    create_action:
      sql_query:
        query: |
          select id from raw.orders where id not in
            (select p.order_id from raw.orders o left join raw.payments p on p.order_id = o.id)
  not_in_null.list:
    create_action:
      sql_query:
        query: |
          select id from raw.orders where status not in ('a', null)
