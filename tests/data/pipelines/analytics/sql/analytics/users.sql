SELECT
  user_id,
  IFNULL(profile.country, '??') AS country,
  CASE
    WHEN profile.birth_year IS NULL THEN 'unknown'
    WHEN profile.birth_year < 1981 THEN 'older'
    WHEN profile.birth_year BETWEEN 1981 AND 1996 THEN 'millennial'
    WHEN profile.birth_year >= 1997 THEN 'younger'
  END AS generation,
  (SELECT MAX(e.arm) FROM UNNEST(experiments) AS e WHERE e.name = 'new_checkout') AS checkout_arm
FROM raw.users
WHERE NOT STARTS_WITH(user_id, 'test-')
