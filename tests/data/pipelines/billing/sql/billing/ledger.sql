select 'invoice' as entry_kind, invoice_id as entry_id, issued_at::date as booked_on, total as amount
from billing.invoices
union all
select 'refund', r.id, r.refunded_at::date, -r.amount
from app.refunds r
where r.refunded_at >= '2023-04-01'
