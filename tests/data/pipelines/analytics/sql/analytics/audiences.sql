SELECT DISTINCT user_id, 'buyer' AS audience
FROM analytics.orders
UNION ALL
SELECT DISTINCT e.user_id, 'window_shopper'
FROM analytics.events AS e
LEFT JOIN analytics.orders AS o ON o.user_id = e.user_id
WHERE e.name = 'view_item'
  AND e.user_id IS NOT NULL
  AND o.user_id IS NULL
