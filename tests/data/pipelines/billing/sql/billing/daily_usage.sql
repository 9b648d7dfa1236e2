select
  account_id,
  called_at::date as day,
  count(*) as calls,
  count(*) filter (where http_status >= 500)::numeric / count(*) as error_rate
from app.api_calls
where called_at >= '{{ cutoff }}' and called_at < '{{ until }}'
group by account_id, called_at::date
