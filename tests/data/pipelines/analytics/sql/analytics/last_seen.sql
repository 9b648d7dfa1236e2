SELECT
  user_id,
  occurred_at AS seen_at,
  STRUCT(name, channel) AS last_event
FROM analytics.events
WHERE user_id IS NOT NULL
{% if not is_init() %}
  AND occurred_at >= (SELECT IFNULL(MAX(seen_at), TIMESTAMP '1970-01-01') FROM {{ this }})
{% endif %}
QUALIFY ROW_NUMBER() OVER (PARTITION BY user_id ORDER BY occurred_at DESC, event_id) = 1
