select id as customer_id, tier from raw.customers
