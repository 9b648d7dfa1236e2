select s.subscription_id, s.account_id
from billing.subscriptions s
where s.stage = 'paying'
  and not exists (select 1 from billing.invoices i where i.subscription_id = s.subscription_id)
