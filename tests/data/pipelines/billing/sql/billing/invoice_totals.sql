with lines as (
  select
    invoice_id,
    sum(amount) as total,
    coalesce(sum(amount) filter (where kind = 'tax'), 0) as tax
  from app.invoice_lines
  group by invoice_id
),
refunded as (
  select invoice_id, sum(amount) as amount
  from app.refunds
  group by invoice_id
)
select
  l.invoice_id,
  l.total,
  l.tax,
  greatest(l.total - coalesce(r.amount, 0), 0) as owed
from lines l
left join refunded r using (invoice_id)
