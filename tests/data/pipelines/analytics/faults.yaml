# Each fault is a list of [file, old text, new text]. With it in place, a check whose id holds `fails`
# must fail, and the output must match every pattern in `says`.
struct_field_may_be_null:
  edits: [[sql/analytics/users.sql, "IFNULL(profile.country, '??')", profile.country]]
  fails: analytics.users::probe
  says: [country, '(?i)null']
a_year_falls_between_the_branches:
  edits: [[sql/analytics/users.sql, ">= 1997", "> 1997"]]
  fails: analytics.users::probe
  says: [generation, "1997"]
unnest_fans_out:
  edits:
    - [sql/analytics/users.sql, "(SELECT MAX(e.arm) FROM UNNEST(experiments) AS e WHERE e.name = 'new_checkout')", e.arm]
    - [sql/analytics/users.sql, FROM raw.users, "FROM raw.users\nLEFT JOIN UNNEST(experiments) AS e"]
  fails: analytics.users::probe
  says: [user_id, experiments]
a_parameter_comes_twice:
  edits:
    - [sql/analytics/events.sql, "(SELECT MIN(p.value) FROM UNNEST(params) AS p WHERE p.key = 'screen')", p.value]
    - [sql/analytics/events.sql, "FROM raw.events\nWHERE", "FROM raw.events, UNNEST(params) AS p\nWHERE p.key = 'screen' AND"]
  fails: "analytics.events::"
  says: [event_id, screen]
a_platform_leaks_into_the_channel:
  edits: [[sql/analytics/events.sql, "IN ('ios', 'android'), 'mobile', 'web')", "= 'ios', 'mobile', platform)"]]
  fails: analytics.events::probe
  says: [channel, android]
append_with_a_lookback:
  edits: [[sql/analytics/events.sql, "IFNULL(MAX(occurred_at),", "IFNULL(TIMESTAMP_SUB(MAX(occurred_at), INTERVAL 1 HOUR),"]]
  fails: analytics.events::incremental
  says: [raw\.events]
filter_missing_from_the_update:
  edits:
    - [sql/analytics/events.sql, "WHERE name NOT LIKE 'debug%'\n{% if not is_init() %}\n  AND", "{% if is_init() %}\nWHERE name NOT LIKE 'debug%'\n{% else %}\nWHERE"]
  fails: analytics.events::incremental
  says: [debug]
purchases_counted_for_buyers:
  edits: [[sql/analytics/daily_active.sql, "COUNT(DISTINCT IF(name = 'purchase', user_id, NULL))", "COUNTIF(name = 'purchase')"]]
  fails: analytics.daily_active::probe
  says: [conversion, purchase]
only_anonymous_events:
  edits: [[sql/analytics/daily_active.sql, "SAFE_DIVIDE(COUNT(DISTINCT IF(name = 'purchase', user_id, NULL)), COUNT(DISTINCT user_id))", "COUNT(DISTINCT IF(name = 'purchase', user_id, NULL)) / COUNT(DISTINCT user_id)"]]
  fails: analytics.daily_active::probe
  says: ['daily_active\.sql:5:', '(?i)zero']
grouped_by_more_than_the_key:
  edits: [[sql/analytics/daily_active.sql, "GROUP BY day, channel", "GROUP BY day, channel, screen"]]
  fails: "analytics.daily_active::"
  says: [day, channel]
anonymous_events_make_a_null_key:
  edits: [[sql/analytics/last_seen.sql, user_id IS NOT NULL, "TRUE"]]
  fails: "analytics.last_seen::"
  says: [user_id, '(?i)null']
qualify_keeps_ties:
  edits:
    - [sql/analytics/last_seen.sql, ROW_NUMBER(), DENSE_RANK()]
    - [sql/analytics/last_seen.sql, ", event_id", ""]
  fails: "analytics.last_seen::"
  says: [user_id]
count_sees_only_the_batch:
  edits: [[sql/analytics/last_seen.sql, "  user_id,\n", "  user_id,\n  COUNT(*) OVER (PARTITION BY user_id) AS n_events,\n"]]
  fails: analytics.last_seen::incremental
  says: [n_events]
the_first_event_is_kept:
  edits: [[sql/analytics/last_seen.sql, occurred_at DESC, occurred_at]]
  fails: analytics.last_seen::incremental
  says: [seen_at]
sum_of_an_empty_array:
  edits: [[sql/analytics/orders.sql, "IFNULL(SUM(i.quantity * i.price), 0)", SUM(i.quantity * i.price)]]
  fails: analytics.orders::probe
  says: [usd, '(?i)null']
an_order_with_no_items:
  edits: [[sql/analytics/orders.sql, "IF(t.n_items = 0, NULL, t.amount / t.n_items)", t.amount / t.n_items]]
  fails: analytics.orders::probe
  says: ['orders\.sql:20:', '(?i)zero']
every_earlier_rate_matches:
  edits: [[sql/analytics/orders.sql, "r.day = DATE", "r.day <= DATE"]]
  fails: analytics.orders::probe
  says: [order_no, raw\.rates]
a_rate_may_be_zero:
  edits: [[specs/spec.yaml, "min: 0.0001", "min: 0"]]
  fails: analytics.orders::probe
  says: ['orders\.sql:19:', '(?i)zero']
order_numbers_repeat_across_stores:
  edits: [[specs/spec.yaml, "  analytics.order_gaps:\n    key: [store, order_no]", "  analytics.order_gaps:\n    key: [order_no]"]]
  fails: analytics.order_gaps::probe
  says: [order_no]
lag_of_the_first_row:
  edits: [[sql/analytics/order_gaps.sql, "IFNULL(TIMESTAMP_DIFF(placed_at, LAG(placed_at) OVER earlier, DAY), 0)", "TIMESTAMP_DIFF(placed_at, LAG(placed_at) OVER earlier, DAY)"]]
  fails: analytics.order_gaps::probe
  says: [days_since_previous, '(?i)null']
window_ordered_by_number:
  edits: [[sql/analytics/order_gaps.sql, ORDER BY placed_at, ORDER BY order_no]]
  fails: analytics.order_gaps::probe
  says: [days_since_previous]
scale_is_off_by_one:
  edits: [[sql/analytics/satisfaction.sql, "(l.stars - 1)", l.stars]]
  fails: analytics.satisfaction::probe
  says: [score, "125"]
rating_of_no_known_user:
  edits: [[sql/analytics/satisfaction.sql, JOIN analytics.users, LEFT JOIN analytics.users]]
  fails: analytics.satisfaction::probe
  says: [country, '(?i)null']
audiences_overlap:
  edits: [[sql/analytics/audiences.sql, "\n  AND o.user_id IS NULL", ""]]
  fails: analytics.audiences::probe
  says: [user_id, view_item]
