# Each fault is a list of [file, old text, new text]. With it in place, a check whose id holds `fails`
# must fail, and the output must match every pattern in `says`.
default_outside_the_value_list:
  edits: [[sql/billing/customers.sql, "'unknown'", "'other'"]]
  fails: billing.customers::probe
  says: [region, other]
join_on_half_of_a_key:
  edits: [[sql/billing/subscriptions.sql, " and p.currency = s.currency", ""]]
  fails: billing.subscriptions::probe
  says: [subscription_id, app\.plan_prices]
case_misses_a_state:
  edits: [[sql/billing/subscriptions.sql, "in ('active', 'past_due')", "= 'active'"]]
  fails: billing.subscriptions::probe
  says: [stage, past_due]
null_discount_spreads:
  edits: [[sql/billing/subscriptions.sql, "coalesce(s.discount_pct, 0)", s.discount_pct]]
  fails: billing.subscriptions::probe
  says: [mrr, '(?i)null']
percent_taken_for_a_fraction:
  edits: [[sql/billing/subscriptions.sql, "(100 - coalesce(s.discount_pct, 0)) / 100", "(1 - coalesce(s.discount_pct, 0))"]]
  fails: billing.subscriptions::probe
  says: [mrr]
price_may_be_missing:
  edits: [[sql/billing/subscriptions.sql, join app.plan_prices, left join app.plan_prices]]
  fails: billing.subscriptions::probe
  says: [mrr, '(?i)null']
rank_keeps_ties:
  edits:
    - [sql/billing/current_plans.sql, row_number(), rank()]
    - [sql/billing/current_plans.sql, ", subscription_id desc", ""]
  fails: billing.current_plans::probe
  says: [account_id, app\.subscriptions]
partition_is_too_fine:
  edits: [[sql/billing/current_plans.sql, partition by account_id, "partition by account_id, plan"]]
  fails: billing.current_plans::probe
  says: [account_id]
guard_lets_zero_through:
  edits: [[sql/billing/current_plans.sql, seats > 0, seats >= 0]]
  fails: billing.current_plans::probe
  says: ['current_plans\.sql:15:', '(?i)zero']
filtered_sum_of_nothing:
  edits: [[sql/billing/invoice_totals.sql, "coalesce(sum(amount) filter (where kind = 'tax'), 0)", "sum(amount) filter (where kind = 'tax')"]]
  fails: billing.invoice_totals::probe
  says: [tax, '(?i)null']
refund_exceeds_the_invoice:
  edits: [[sql/billing/invoice_totals.sql, "greatest(l.total - coalesce(r.amount, 0), 0)", "l.total - coalesce(r.amount, 0)"]]
  fails: billing.invoice_totals::probe
  says: [owed, app\.refunds]
full_join_loses_the_key:
  edits: [[sql/billing/invoice_totals.sql, left join refunded, full join refunded]]
  fails: billing.invoice_totals::probe
  says: ['(?i)null', app\.refunds]
watermark_of_another_table:
  edits: [[sql/billing/invoices.sql, "{{ this }}", app.invoices]]
  fails: billing.invoices::incremental
  says: [app\.invoices]
lookback_points_forward:
  edits: [[sql/billing/invoices.sql, "- interval", "+ interval"]]
  fails: billing.invoices::incremental
  says: [app\.invoices]
union_shares_ids:
  edits: [[specs/spec.yaml, "key: [entry_kind, entry_id]", "key: [entry_id]"]]
  fails: billing.ledger::probe
  says: [entry_id, app\.refunds]
refund_keyed_by_its_invoice:
  edits: [[sql/billing/ledger.sql, "r.id,", "r.invoice_id,"]]
  fails: billing.ledger::probe
  says: [entry_id]
grouped_by_the_instant:
  edits: [[sql/billing/daily_usage.sql, "group by account_id, called_at::date", "group by account_id, called_at"]]
  fails: "billing.daily_usage::"
  says: [account_id, day]
rate_divides_by_successes:
  edits: [[sql/billing/daily_usage.sql, "/ count(*) as", "/ count(*) filter (where http_status < 400) as"]]
  fails: billing.daily_usage::probe
  says: ['daily_usage\.sql:5:', '(?i)zero']
rate_as_a_percentage:
  edits: [[sql/billing/daily_usage.sql, "/ count(*) as", "* 100 / count(*) as"]]
  fails: billing.daily_usage::probe
  says: [error_rate]
window_skips_its_first_day:
  edits: [[sql/billing/daily_usage.sql, "called_at >= '{{ cutoff }}'", "called_at::date > '{{ cutoff }}'"]]
  fails: billing.daily_usage::incremental
  says: [app\.api_calls]
running_total_sees_only_the_window:
  edits: [[sql/billing/daily_usage.sql, "count(*) as calls,", "count(*) as calls,\n  sum(count(*)) over (partition by account_id order by called_at::date) as calls_so_far,"]]
  fails: billing.daily_usage::incremental
  says: [calls_so_far]
append_rereads_the_last_row:
  edits: [[sql/billing/server_errors.sql, "called_at > (", "called_at >= ("]]
  fails: billing.server_errors::incremental
  says: [app\.api_calls]
append_skips_the_rest_of_the_day:
  edits: [[sql/billing/server_errors.sql, "called_at > (select coalesce(max(called_at), '1970-01-01')", "called_at::date > (select coalesce(max(called_at), '1970-01-01')::date"]]
  fails: billing.server_errors::incremental
  says: [app\.api_calls]
having_lets_one_day_through:
  edits: [[sql/billing/heavy_users.sql, ">= 2", ">= 1"]]
  fails: billing.heavy_users::probe
  says: ['(?i)zero|active_days']
anti_join_by_not_in:
  edits: [[sql/billing/never_invoiced.sql, "not exists (select 1 from billing.invoices i where i.subscription_id = s.subscription_id)", "s.subscription_id not in (select subscription_id from billing.invoices)"]]
  fails: billing.never_invoiced::probe
  says: ['never_invoiced\.sql:4:', '(?i)not in']
share_of_no_revenue:
  edits: [[sql/billing/region_revenue.sql, "nullif(sum(sum(p.mrr)) over (), 0)", "sum(sum(p.mrr)) over ()"]]
  fails: billing.region_revenue::probe
  says: ['region_revenue\.sql:4:', '(?i)zero']
