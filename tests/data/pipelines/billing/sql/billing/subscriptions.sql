select
  s.id as subscription_id,
  s.account_id,
  s.plan,
  s.seats,
  s.started_on,
  case
    when s.state = 'trialing' then 'trial'
    when s.state in ('active', 'past_due') then 'paying'
    when s.state = 'canceled' then 'lost'
  end as stage,
  round(s.seats * p.seat_price * (100 - coalesce(s.discount_pct, 0)) / 100, 2) as mrr
from app.subscriptions s
join billing.customers c on c.account_id = s.account_id
join app.plan_prices p on p.plan = s.plan and p.currency = s.currency
