WITH totals AS (
  SELECT
    o.store,
    o.order_no,
    o.user_id,
    o.currency,
    o.placed_at,
    IFNULL(ARRAY_LENGTH(o.items), 0) AS n_items,
    (SELECT IFNULL(SUM(i.quantity * i.price), 0) FROM UNNEST(o.items) AS i) AS amount
  FROM raw.orders AS o
  WHERE o.placed_at >= TIMESTAMP '2023-09-15'
)
SELECT
  t.store,
  t.order_no,
  t.user_id,
  t.placed_at,
  t.n_items,
  t.amount / r.per_usd AS usd,
  IF(t.n_items = 0, NULL, t.amount / t.n_items) AS per_item
FROM totals AS t
JOIN raw.rates AS r ON r.currency = t.currency AND r.day = DATE(t.placed_at)
