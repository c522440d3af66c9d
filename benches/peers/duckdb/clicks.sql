-- The numbers of clicks that took each user from the start page to a purchase.
COPY (
    WITH click AS (
        SELECT visitor, time, page = 'start' AS starts, page = 'buy' AS buys
        FROM read_csv(
            '$FACTS/click.facts', columns = {visitor: 'INTEGER', page: 'VARCHAR', time: 'INTEGER'},
            delim = '\t', header = false, quote = '', escape = '', auto_detect = false
        )
    ), numbered AS (
        SELECT visitor, starts, buys, row_number() OVER (PARTITION BY visitor ORDER BY time) AS step FROM click
    ), paired AS (
        SELECT visitor, buys AND lag(starts) OVER visit AS ends_journey, step - lag(step) OVER visit AS clicks
        FROM numbered
        WHERE starts OR buys
        WINDOW visit AS (PARTITION BY visitor ORDER BY step)
    )
    SELECT DISTINCT visitor, clicks FROM paired WHERE ends_journey
) TO '$OUT/trip.csv' (DELIMITER '\t', HEADER false);
