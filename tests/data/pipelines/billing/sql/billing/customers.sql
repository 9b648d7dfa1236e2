select
  id as account_id,
  name,
  coalesce(region, 'unknown') as region
from app.accounts
where is_internal is not true
  and created_at >= timestamptz '2021-06-01 00:00:00+00'
