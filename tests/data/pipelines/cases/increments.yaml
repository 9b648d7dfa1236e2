params: {day: date}
tables:
  clean.append:
    create_action:
      incremental_append:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
  clean.append_by_anti_join:
    create_action:
      incremental_append:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders o
          {% if not is_init() %} where not exists (select 1 from {{ this }} t where t.id = o.id) {% endif %}
  clean.append_by_not_in:
    create_action:
      incremental_append:
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where id not in (select id from {{ this }}) {% endif %}
  clean.append_by_id:
    create_action:
      incremental_append:
        timestamp_column: id
        query: |
          select id, total from raw.orders
          {% if not is_init() %} where id > (select max(id) from {{ this }}) {% endif %}
  clean.append_with_a_stamp:
    create_action:
      incremental_append:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at, now() as loaded_at, current_date as loaded_on, uuid() as u, random() as r from raw.orders
          {% if not is_init() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
  clean.append_with_a_nullable_time:
    create_action:
      incremental_append:
        timestamp_column: shipped_at
        query: |
          select id, shipped_at from raw.orders
          {% if not is_init() %} where shipped_at > (select max(shipped_at) from {{ this }}) {% endif %}
  clean.append_of_days:
    create_action:
      incremental_append:
        timestamp_column: day
        query: |
          select ordered_at::date as day, count(*) as n from raw.orders
          {% if not is_init() %} where ordered_at::date > (select max(day) from {{ this }}) {% endif %}
          group by 1
  clean.append_of_months:
    create_action:
      incremental_append:
        timestamp_column: month
        query: |
          select date_trunc('month', ordered_at) as month, count(*) as n from raw.orders
          {% if not is_init() %} where date_trunc('month', ordered_at) > (select max(month) from {{ this }}) {% endif %}
          group by 1
  clean.append_of_two_sources:
    create_action:
      incremental_append:
        timestamp_column: at_
        query: |
          select * from (select id, ordered_at as at_ from raw.orders union all select id, paid_at from raw.payments)
          {% if not is_init() %} where at_ > (select max(at_) from {{ this }}) {% endif %}
  clean.append_with_children:
    create_action:
      incremental_append:
        timestamp_column: ordered_at
        query: |
          select o.id, o.ordered_at, p.amount from raw.orders o left join raw.payments p on p.order_id = o.id
          {% if not is_init() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
  clean.append_of_finished_days:
    create_action:
      incremental_append:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders where ordered_at < current_date
          {% if not is_init() %} and ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
  clean.merge_everything:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at, count(*) over (partition by customer_id) as n from raw.orders
  clean.merge_with_a_lookback:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select o.id, o.ordered_at, c.name from raw.orders o join raw.customers c on c.id = o.customer_id
          {% if not is_init() %} where ordered_at >= (select max(ordered_at) from {{ this }}) - interval 3 day {% endif %}
  clean.merge_by_the_clock:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where ordered_at >= current_date - interval 3 day {% endif %}
  clean.merge_of_yesterday:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where ordered_at::date = current_date - 1 {% endif %}
  clean.merge_of_recent_rows:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders where ordered_at > now() - interval 30 day
          {% if not is_init() %} and ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
  clean.merge_of_latest_states:
    key: [item_id]
    create_action:
      incremental_by_pk:
        timestamp_column: changed_at
        query: |
          select item_id, state, changed_at from raw.changes
          {% if not is_init() %} where changed_at > (select max(changed_at) from {{ this }}) {% endif %}
          qualify row_number() over (partition by item_id order by changed_at desc) = 1
  clean.merge_of_touched_groups:
    key: [customer_id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select customer_id, max(ordered_at) as ordered_at, sum(weight) as w, string_agg(status) as s, any_value(channel) as c
          from raw.orders
          {% if not is_init() %} where customer_id in (select customer_id from raw.orders where ordered_at > (select max(ordered_at) from {{ this }})) {% endif %}
          group by 1
  clean.merge_that_accumulates:
    key: [customer_id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          with fresh as (
            select customer_id, max(ordered_at) as ordered_at, count(*) as n from raw.orders
            {% if not is_init() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %} group by 1
          )
          {% if not is_init() %}
          select f.customer_id, f.ordered_at, f.n + coalesce(t.n, 0) as n from fresh f left join {{ this }} t using (customer_id)
          {% else %} from fresh {% endif %}
  clean.merge_by_the_later_of_two:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: at_
        query: |
          select * from (select id, coalesce(shipped_at, ordered_at) as at_ from raw.orders)
          {% if not is_init() %} where at_ > (select max(at_) from {{ this }}) {% endif %}
  clean.merge_by_either_side:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: at_
        query: |
          select * from (
            select p.id, greatest(p.paid_at, o.ordered_at) as at_ from raw.payments p join raw.orders o on o.id = p.order_id
          )
          {% if not is_init() %} where at_ > (select max(at_) from {{ this }}) {% endif %}
  clean.days:
    key: [day]
    create_action:
      incremental_by_time:
        timestamp_column: day
        query: |
          select ordered_at::date as day, count(*) as n from raw.orders where ordered_at >= '{{ cutoff }}' group by 1
  clean.days_with_no_filter:
    create_action:
      incremental_by_time:
        timestamp_column: day
        start_date: 2023-05-01
        lookback_days: 3
        query: |
          select ordered_at::date as day, sum(count(*)) over (order by ordered_at::date) as n from raw.orders group by 1
  clean.days_with_history:
    create_action:
      incremental_by_time:
        timestamp_column: day
        query: |
          select day, sum(n) over (order by day range interval 6 day preceding) as week
          from (select ordered_at::date as day, count(*) as n from raw.orders
            where ordered_at >= date '{{ cutoff }}' - interval 6 day group by 1)
  clean.days_that_look_ahead:
    create_action:
      incremental_by_time:
        timestamp_column: day
        lookback_days: 1
        query: |
          select a.id, a.ordered_at::date as day, count(b.id) as soon from raw.orders a
          left join raw.orders b on b.ordered_at::date = a.ordered_at::date + 1
          where a.ordered_at >= '{{ cutoff }}' group by all
  clean.months:
    create_action:
      incremental_by_time:
        timestamp_column: day
        lookback_days: 2
        query: |
          select date_trunc('month', ordered_at)::date as day, count(*) as n from raw.orders
          where ordered_at >= '{{ cutoff }}' group by 1
  clean.rows_by_time:
    create_action:
      incremental_by_time:
        timestamp_column: changed_at
        start_date: 2031-01-01
        query: |
          select change_id, changed_at from raw.changes where changed_at >= '{{ cutoff }}' and changed_at < '{{ until }}'
  clean.local_days:
    create_action:
      incremental_by_time:
        timestamp_column: day
        query: |
          select (ordered_at - interval 5 hour)::date as day, count(*) as n from raw.orders
          where ordered_at >= '{{ cutoff }}' group by 1
  clean.days_of_days:
    create_action:
      incremental_by_time:
        timestamp_column: day
        query: |
          select day, n * 2 as m from clean.days where day >= '{{ cutoff }}'
  clean.one_day_at_a_time:
    key: [day, customer_id]
    create_action:
      incremental_by_time:
        timestamp_column: day
        start_date: 2024-01-01
        date_parameter: day
        query: |
          select ordered_at::date as day, customer_id, count(*) as n from raw.orders where ordered_at::date = @day group by all
  clean.daily_snapshots:
    key: [day]
    create_action:
      incremental_by_time:
        timestamp_column: day
        start_date: 2024-01-01
        date_parameter: day
        query: |
          select @day as day, count(*) as n from raw.orders where ordered_at::date <= @day
  broken_key.one_day_at_a_time:
    key: [customer_id]
    create_action:
      incremental_by_time:
        timestamp_column: day
        start_date: 2024-01-01
        date_parameter: day
        query: |
          select ordered_at::date as day, customer_id from raw.orders where ordered_at::date = @day group by all
  incremental_differs.no_filter:
    create_action:
      incremental_append:
        query: |
          select id from raw.orders
  incremental_differs.rereads_the_last_rows:
    create_action:
      incremental_append:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where ordered_at >= (select max(ordered_at) from {{ this }}) {% endif %}
  incremental_differs.append_by_the_clock:
    create_action:
      incremental_append:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where ordered_at >= current_date - interval 3 day {% endif %}
  incremental_differs.watermark_of_another_column:
    create_action:
      incremental_append:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where id > (select max(id) from {{ this }}) {% endif %}
  incremental_differs.watermark_of_the_source:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where ordered_at > (select max(ordered_at) from raw.orders) {% endif %}
  incremental_differs.watermark_points_back:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where ordered_at < (select max(ordered_at) from {{ this }}) {% endif %}
  incremental_differs.skips_the_rest_of_the_day:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where ordered_at::date > (select max(ordered_at) from {{ this }})::date {% endif %}
  incremental_differs.skips_a_minute:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at from raw.orders
          {% if not is_init() %} where ordered_at > (select max(ordered_at) from {{ this }}) + interval 1 minute {% endif %}
  incremental_differs.totals_of_the_batch:
    key: [customer_id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select customer_id, max(ordered_at) as ordered_at, count(*) as n from raw.orders
          {% if not is_init() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %} group by 1
  incremental_differs.half_a_day:
    key: [day]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select ordered_at::date as day, max(ordered_at) as ordered_at, count(*) as n from raw.orders
          {% if not is_init() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %} group by 1
  incremental_differs.a_day_appended_twice:
    create_action:
      incremental_append:
        timestamp_column: ordered_at
        query: |
          select ordered_at::date as day, max(ordered_at) as ordered_at from raw.orders
          {% if not is_init() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %} group by 1
  incremental_differs.stale_state:
    key: [item_id]
    create_action:
      incremental_by_pk:
        timestamp_column: changed_at
        query: |
          select * from (
            select item_id, state, changed_at from raw.changes
            {% if not is_init() %} where changed_at > (select max(changed_at) from {{ this }}) {% endif %}
            qualify row_number() over (partition by item_id order by changed_at desc, change_id) = 1
          ) where state is distinct from 'deleted'
  incremental_differs.lag_across_batches:
    key: [id]
    create_action:
      incremental_by_pk:
        timestamp_column: ordered_at
        query: |
          select id, ordered_at, lag(id) over (partition by customer_id order by ordered_at) as previous from raw.orders
          {% if not is_init() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
  incremental_differs.surrogate_key:
    create_action:
      incremental_append:
        timestamp_column: ordered_at
        query: |
          select row_number() over (order by ordered_at) as n, ordered_at from raw.orders
          {% if not is_init() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
  incremental_differs.share_of_everything:
    create_action:
      incremental_by_time:
        timestamp_column: day
        query: |
          select ordered_at::date as day, count(*) / sum(count(*)) over () as share from raw.orders group by 1
  incremental_differs.midnight_is_lost:
    create_action:
      incremental_by_time:
        timestamp_column: day
        query: |
          select id, ordered_at::date as day from raw.orders where ordered_at > '{{ cutoff }}'
  incremental_differs.history_is_too_short:
    create_action:
      incremental_by_time:
        timestamp_column: day
        query: |
          select day, sum(n) over (order by day range interval 6 day preceding) as week
          from (select ordered_at::date as day, count(*) as n from raw.orders
            where ordered_at >= date '{{ cutoff }}' - interval 5 day group by 1)
  incremental_differs.lookback_is_too_short:
    create_action:
      incremental_by_time:
        timestamp_column: day
        lookback_days: 1
        query: |
          select a.id, a.ordered_at::date as day, count(b.id) as soon from raw.orders a
          left join raw.orders b on b.ordered_at::date = a.ordered_at::date + 3
          where a.ordered_at >= '{{ cutoff }}' group by all
  incremental_differs.local_days:
    create_action:
      incremental_by_time:
        timestamp_column: day
        query: |
          select (ordered_at + interval 2 hour)::date as day, count(*) as n from raw.orders
          where ordered_at >= '{{ cutoff }}' group by 1
  incremental_differs.filter_on_another_time:
    create_action:
      incremental_by_time:
        timestamp_column: day
        query: |
          select id, shipped_at::date as day from raw.orders where shipped_at is not null and ordered_at >= '{{ cutoff }}'
  incremental_differs.first_seen:
    create_action:
      incremental_by_time:
        timestamp_column: day
        query: |
          select min(ordered_at)::date as day, customer_id from raw.orders where ordered_at >= '{{ cutoff }}' group by 2
  incremental_differs.a_day_looks_ahead:
    create_action:
      incremental_by_time:
        timestamp_column: day
        start_date: 2024-01-01
        date_parameter: day
        query: |
          select ordered_at::date as day, (select count(*) from raw.orders) as n from raw.orders where ordered_at::date = @day
