select
  account_id,
  count(*) as active_days,
  sum(calls) / (max(day) - min(day)) as calls_per_day
from billing.daily_usage
group by account_id
having count(*) >= 2
