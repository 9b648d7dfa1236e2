tables:
  clean.dedupe_with_ties:
    key: [item_id]
    create_action:
      sql_query:
        query: |
          select item_id, state from raw.changes
          qualify row_number() over (partition by item_id order by changed_at desc) = 1
  clean.distinct_on:
    key: [item_id]
    create_action:
      sql_query:
        query: |
          select distinct on (item_id) item_id, state from raw.changes order by item_id, changed_at desc
  clean.arbitrary_values:
    key: [customer_id]
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select customer_id, any_value(boxes) as x, string_agg(status, ',') as s, list(id) as l, sum(total) / count(*) as m
          from raw.orders group by 1
  clean.clock_and_luck:
    key: [id]
    columns: {x: {min: 0, max: 1}, at: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select uuid() as id, random() as x, now() as at, total / boxes as y from raw.orders
  clean.sample:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id, total / boxes as x from raw.orders where random() < 0.5
  clean.age:
    columns: {x: {min: 0}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select id, date_diff('day', ordered_at, now()::timestamp) as x from raw.orders
  clean.age_beside_a_far_date:
    columns: {x: {min: 0}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select id, current_date - ordered_at::date as x from raw.orders where ordered_at < '2999-12-31'
  clean.recent_rows:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.orders where ordered_at >= current_date - interval 7 day
  clean.todays_rows:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.orders where ordered_at::date = current_date
  clean.old_rows:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.customers where born < current_date - interval 18 year
  clean.one_year:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.orders where extract(year from ordered_at) = 2019 and month(ordered_at) = 11
  clean.row_counts:
    key: [id]
    assertions: [{row_count: {min: 1000}}]
    create_action:
      sql_query:
        query: |
          select id, total, status from raw.orders
  clean.ignored_assertions:
    key: [id]
    ignore: [broken-assertion]
    assertions: [{expression: total > 0}, {not_null: [status]}]
    create_action:
      sql_query:
        query: |
          select id, total, status from raw.orders
  clean.below_an_assertion:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select status as x from clean.ignored_assertions
  clean.casts_of_text:
    key: [id]
    create_action:
      sql_query:
        query: |
          select change_id as id, cast(raw_number as int) as n, raw_day::date as d from raw.changes
  clean.casts_of_pieces:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id, split_part(coupon, '-', 2)::int as n, strptime(channel, '%d/%m/%Y') as d from raw.orders
  clean.cast_of_a_replacement:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id, replace(trim(country), '$', '')::decimal(9, 2) as n from raw.customers
  clean.try_cast_of_text:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id, try_cast(name as int) as n from raw.customers
  clean.json:
    key: [id]
    create_action:
      sql_query:
        query: |
          select change_id as id, payload->>'$.a.b' as b, (payload->>'n')::int as n from raw.changes where (payload->>'kind') = 'x'
  clean.nested_json:
    key: [id]
    create_action:
      sql_query:
        query: |
          select change_id as id from raw.changes where json_extract_string(payload, '$.device.os') = 'ios'
  clean.patterns:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.customers where email like '%@example._om' and regexp_matches(name, '^[A-Z]{2}\d+$')
  clean.lowered:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.orders where upper(status) = 'PAID' and lower(trim(channel)) in ('web', 'app')
  clean.piece_of_text:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.customers where split_part(email, '@', 2) = 'example.org' and left(country, 2) = 'DE'
  clean.long_text:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.customers where length(name) > 8
  clean.big_groups:
    key: [customer_id]
    create_action:
      sql_query:
        query: |
          select customer_id from raw.orders group by 1 having count(*) >= 10 and sum(total) > 10000
  clean.cents:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.orders where total / 100 > 5000
  clean.self_join:
    key: [id]
    create_action:
      sql_query:
        query: |
          select c.id, r.name from raw.customers c left join raw.customers r on r.id = c.referrer_id
  clean.recursion:
    key: [id]
    create_action:
      sql_query:
        query: |
          with recursive tree as (
            select id, 0 as depth from raw.customers where referrer_id is null
            union all
            select c.id, depth + 1 from raw.customers c join tree on c.referrer_id = tree.id
          )
          select * from tree
  clean.recursion_upwards:
    key: [id, depth]
    create_action:
      sql_query:
        query: |
          with recursive chain as (
            select id, referrer_id as up, 0 as depth from raw.customers
            union all
            select chain.id, c.referrer_id, depth + 1 from chain join raw.customers c on c.id = chain.up
          )
          select id, depth from chain
  clean.reference_holds:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select o.id, c.email as x from raw.orders o left join raw.customers c on c.id = o.customer_id
  clean.chain_of_references:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select p.id, c.tier as x from raw.payments p
          left join raw.orders o on o.id = p.order_id left join raw.customers c on c.id = o.customer_id
  clean.case_covers_the_list:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select case tier when 'free' then 0 when 'pro' then 1 end as x from raw.customers
  clean.union_with_a_tag:
    key: [kind, id]
    create_action:
      sql_query:
        query: |
          select 'o' as kind, id from raw.orders union all select 'p', id from raw.payments
  clean.hashed_key:
    key: [k]
    create_action:
      sql_query:
        query: |
          select md5(id::text || '-' || customer_id::text) as k from raw.orders
  clean.spine:
    key: [day]
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select day::date as day, count(o.id) as x
          from generate_series(date '2024-01-01', date '2024-01-31', interval 1 day) as s(day)
          left join raw.orders o on o.ordered_at::date = day group by 1
  clean.script:
    key: [id]
    create_action:
      sql_query:
        query: |
          create temp macro half(a) as a / 2;
          create temp table big as select id, units from raw.orders where units > 3;
          select id, half(10) / units as x from big
  clean.float_share:
    columns: {x: {min: 0, max: 1}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select id, sum(boxes * 0.1::double) over (order by id desc) / sum(boxes * 0.1::double) over () as x from raw.orders
  clean.constants:
    key: [id]
    create_action:
      sql_query:
        query: |
          select * from (values (1, 'a'), (2, 'b')) as v(id, name)
  clean.lookup:
    key: [id]
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select o.id, k.name as x from raw.orders o join clean.constants k on k.name = o.status
  clean.codes:
    key: [code]
    create_action:
      sql_query:
        query: |
          select * from (values ('EMEA-1', 7001), ('APAC-2', 7002)) as v(code, region)
  clean.lookup_by_code:
    key: [id]
    create_action:
      sql_query:
        query: |
          select o.id, k.region from raw.orders o join clean.codes k on k.code = o.channel
  clean.inline_lookup:
    key: [id]
    create_action:
      sql_query:
        query: |
          with names(code, label) as (values ('ZX', 'one'), ('QY', 'two'))
          select c.id, label from raw.customers c join names on code = c.country
  clean.pivot:
    key: [customer_id]
    create_action:
      sql_query:
        query: |
          select * from (select customer_id, status, total from raw.orders) pivot (sum(total) for status in ('a', 'b'))
  clean.product:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id, units * boxes * 1000000 as x from raw.orders where units < 100
  clean.logarithm:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id, ln(weight) as x, sqrt(total) as y from raw.orders
  clean.odd_names:
    key: [Order Id]
    columns: {Order Id: int, select: {nullable: false}, "a\"b": {min: 1}}
    create_action:
      sql_query:
        query: |
          select id as "Order Id", units as "select", boxes as "a""b" from raw.orders
  broken_key.fan_out:
    key: [id]
    create_action:
      sql_query:
        query: |
          select o.id from raw.orders o join raw.payments p on p.order_id = o.id
  broken_key.join_on_a_name:
    key: [id]
    create_action:
      sql_query:
        query: |
          select o.id from raw.orders o join raw.customers c on c.country = o.channel
  broken_key.union_all:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.orders where status = 'a' union all select id from raw.orders where total > 1000
  broken_key.union_at_a_boundary:
    key: [id]
    create_action:
      sql_query:
        query: |
          select id from raw.orders where total <= 250 union all select id from raw.orders where total >= 250
  broken_key.distinct_of_more:
    key: [customer_id]
    create_action:
      sql_query:
        query: |
          select distinct customer_id, status from raw.orders
  broken_key.null_group:
    key: [status]
    create_action:
      sql_query:
        query: |
          select status, count(*) as n from raw.orders group by 1
  broken_key.rollup:
    key: [tier]
    create_action:
      sql_query:
        query: |
          select tier, count(*) as n from raw.customers group by rollup (tier)
  broken_key.join_to_the_maximum:
    key: [item_id]
    create_action:
      sql_query:
        query: |
          select c.item_id from raw.changes c
          join (select item_id, max(changed_at) as at from raw.changes group by 1) m on m.item_id = c.item_id and m.at = c.changed_at
  broken_key.glued:
    key: [k]
    create_action:
      sql_query:
        query: |
          select id::text || customer_id::text as k from raw.orders
  broken_key.lowered:
    key: [k]
    create_action:
      sql_query:
        query: |
          select lower(login) as k from (select distinct login from raw.customers)
  broken_key.trimmed:
    key: [k]
    create_action:
      sql_query:
        query: |
          select trim(login) as k from raw.customers group by login
  broken_key.or_in_a_join:
    key: [id]
    create_action:
      sql_query:
        query: |
          select o.id from raw.orders o join raw.customers c on c.id = o.customer_id or c.email = o.coupon
  broken_key.overlapping_bands:
    key: [id]
    create_action:
      sql_query:
        query: |
          select o.id, band from raw.orders o
          join (values ('low', 0, 750), ('high', 750, 9000)) as b(band, lo, hi) on o.total between lo and hi
  broken_key.months_of_two_years:
    key: [m]
    create_action:
      sql_query:
        query: |
          select month(d) as m from (select distinct date_trunc('month', ordered_at) as d from raw.orders)
  broken_key.many_orders:
    key: [customer_id]
    create_action:
      sql_query:
        query: |
          select customer_id from raw.orders qualify row_number() over (partition by customer_id order by id) in (1, 5)
  broken_key.fan_out_behind_filters:
    key: [id]
    create_action:
      sql_query:
        query: |
          select o.id from raw.orders o join raw.customers c on c.id = o.customer_id join raw.payments p on p.order_id = o.id
          where o.status = 'paid' and o.channel = 'web' and c.country = 'DE' and c.tier = 'pro' and p.method = 'card'
            and o.total > 500 and p.amount >= 20 and o.ordered_at >= '2024-06-01' and o.ordered_at < '2024-07-01'
  broken_key.through_a_lookup:
    key: [region]
    create_action:
      sql_query:
        query: |
          select region from clean.lookup_by_code
  broken_contract.concatenation:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select email || name as x from raw.customers
  broken_contract.case_without_else:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select case when total < 100 then 'a' when total > 100 then 'b' end as x from raw.orders where total is not null
  broken_contract.unknown_status:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select case status when 'a' then 1 when 'b' then 2 when 'c' then 3 end as x from raw.orders where status is not null
  broken_contract.null_flag:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select case when is_gift then 1 when not is_gift then 0 end as x from raw.orders
  broken_contract.three_nulls:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select coalesce(status, channel, coupon, total::text) as x from raw.orders
  broken_contract.deviation_of_one_row:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select tier, stddev(id) as x from raw.customers group by 1
  broken_contract.maximum_of_no_row:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select max(ordered_at) as x from raw.orders where status <> 'void'
  broken_contract.sum_of_nulls:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select boxes > 5 as big, sum(total) as x from raw.orders group by 1
  broken_contract.scalar_subquery:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select (select max(amount) from raw.payments p where p.order_id = o.id) as x from raw.orders o
  broken_contract.filter_in_the_join:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select c.email as x from raw.orders o left join raw.customers c on c.id = o.customer_id and c.tier = 'pro'
  broken_contract.nullif:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select nullif(email, '') as x from raw.customers
  broken_contract.shipped_before:
    columns: {x: {min: 0}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select date_diff('day', ordered_at, shipped_at) as x from raw.orders
  broken_contract.difference:
    columns: {x: {min: 0}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select units - boxes as x from raw.orders
  broken_contract.negative_measure:
    columns: {x: {min: 0}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select sum(amount) as x from raw.payments
  broken_contract.large_measure:
    columns: {x: {max: 100}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select units / 1000 as x from raw.orders
  broken_contract.share_after_a_fan_out:
    columns: {x: {max: 1}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select count(p.id) / count(distinct o.id) as x from raw.orders o left join raw.payments p on p.order_id = o.id
  broken_contract.weekday:
    columns: {x: {min: 1, max: 7}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select dayofweek(ordered_at) as x from raw.orders
  broken_contract.hour:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select case when hour(ordered_at) < 12 then 'am' when hour(ordered_at) > 12 then 'pm' end as x from raw.orders
  broken_contract.december:
    columns: {x: {min: 1, max: 4}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select month(ordered_at) // 3 + 1 as x from raw.orders
  broken_contract.count_at_a_boundary:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select case when count(*) < 5 then 'few' when count(*) > 5 then 'many' end as x from raw.orders group by customer_id
  broken_contract.sum_at_a_boundary:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select case when sum(amount) < 1000 then 'low' when sum(amount) > 1000 then 'high' end as x from raw.payments group by order_id
  broken_contract.case_of_text:
    columns: {x: {values: [paid, open]}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select status as x from raw.orders where lower(status) in ('paid', 'open')
  broken_contract.last_day_of_a_range:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select case when ordered_at <= '2023-12-31' then 'old' when ordered_at >= '2024-01-01' then 'new' end as x from raw.orders
  broken_contract.missing_json_key:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select payload->>'kind' as x from raw.changes where payload is not null
  clean.text_that_may_be_no_number:
    columns: {x: {nullable: false}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select try_cast(email as int) as x from raw.customers
  broken_contract.or_before_and:
    columns: {x: {min: 1}}
    extra_columns: true
    create_action:
      sql_query:
        query: |
          select units as x from raw.orders where status = 'a' or status = 'b' and units > 0
  clean.not_in_of_pairs:
    create_action:
      sql_query:
        query: |
          select id from raw.orders where (id, boxes) not in (select order_id, id from raw.payments)
  not_in_null.of_pairs:
    create_action:
      sql_query:
        query: |
          select id from raw.orders where (id, status) not in (select order_id, method from raw.payments)
