select id as call_id, account_id, http_status, called_at
from app.api_calls
where http_status between 500 and 599
{% if not is_init() %}
  and called_at > (select coalesce(max(called_at), '1970-01-01') from {{ this }})
{% endif %}
