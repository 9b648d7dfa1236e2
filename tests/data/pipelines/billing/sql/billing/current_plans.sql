with ranked as (
  select
    account_id,
    plan,
    mrr,
    seats,
    row_number() over (partition by account_id order by started_on desc, subscription_id desc) as recency
  from billing.subscriptions
  where stage = 'paying'
)
select
  account_id,
  plan,
  mrr,
  case when seats > 0 then mrr / seats end as mrr_per_seat
from ranked
where recency = 1
