SELECT
  store,
  order_no,
  IFNULL(TIMESTAMP_DIFF(placed_at, LAG(placed_at) OVER earlier, DAY), 0) AS days_since_previous
FROM analytics.orders
WINDOW earlier AS (PARTITION BY user_id ORDER BY placed_at)
