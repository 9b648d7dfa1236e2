SELECT
  DATE(occurred_at) AS day,
  channel,
  COUNT(DISTINCT user_id) AS users,
  SAFE_DIVIDE(COUNT(DISTINCT IF(name = 'purchase', user_id, NULL)), COUNT(DISTINCT user_id)) AS conversion
FROM analytics.events
WHERE DATE(occurred_at) = @day
GROUP BY day, channel
