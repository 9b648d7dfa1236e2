select customer_id, count(*) as orders from raw.orders group by 1
