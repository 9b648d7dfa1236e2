select
  i.id as invoice_id,
  i.subscription_id,
  i.issued_at,
  coalesce(t.total, 0) as total
from app.invoices i
left join billing.invoice_totals t on t.invoice_id = i.id
where i.status not in ('draft', 'void')
{% if not is_init() %}
  and i.issued_at >= (select coalesce(max(issued_at), '2000-01-01') - interval '3 days' from {{ this }})
{% endif %}
