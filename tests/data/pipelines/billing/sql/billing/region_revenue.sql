select
  c.region,
  sum(p.mrr) as mrr,
  sum(p.mrr) / nullif(sum(sum(p.mrr)) over (), 0) as share
from billing.current_plans p
join billing.customers c using (account_id)
group by c.region
