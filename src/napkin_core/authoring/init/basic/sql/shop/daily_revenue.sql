SELECT
  CAST(ordered_at AS date) AS day,
  count(*) AS orders,
  sum(total) AS revenue
FROM shop.paid_orders
GROUP BY day
