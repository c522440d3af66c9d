-- Chains of transfers whose times rise, each with its path as a string. No account comes twice.
CREATE TABLE transfer (src VARCHAR, dst VARCHAR, time BIGINT);
COPY transfer FROM '$FACTS/transfer.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);

COPY (
    WITH RECURSIVE chain(account, start, last, hops, path) AS (
        SELECT dst, time, time, 1, src || ' > ' || dst FROM transfer
        UNION
        SELECT dst, start, time, hops + 1, path || ' > ' || dst
        FROM chain JOIN transfer ON account = src
        WHERE last < time AND time < start + 150000 AND hops < 6 AND NOT contains(path, dst)
    )
    FROM chain
) TO '$OUT/chain.csv' (DELIMITER '\t', HEADER false, QUOTE '');
