SELECT
  id AS order_id,
  customer,
  ordered_at,
  total
FROM raw.orders
WHERE
  status = 'paid'
  AND ordered_at >= date '{{ start_date }}'
