SELECT
  event_id,
  user_id,
  name,
  IF(platform IN ('ios', 'android'), 'mobile', 'web') AS channel,
  (SELECT MIN(p.value) FROM UNNEST(params) AS p WHERE p.key = 'screen') AS screen,
  occurred_at
FROM raw.events
WHERE name NOT LIKE 'debug%'
{% if not is_init() %}
  AND occurred_at > (SELECT IFNULL(MAX(occurred_at), TIMESTAMP '1970-01-01') FROM {{ this }})
{% endif %}
