-- Shortest distances from a set of sources. A row replaces the one with its key, and only if it is better.
CREATE TABLE edge (src INTEGER, dst INTEGER, weight INTEGER);
COPY edge FROM '$FACTS/edge.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);
CREATE TABLE source (node INTEGER);
COPY source FROM '$FACTS/source.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);

COPY (
    WITH RECURSIVE distance(node, d) USING KEY (node) AS (
        SELECT DISTINCT node, 0 FROM source
        UNION ALL
        SELECT offer.node, offer.d
        FROM (SELECT dst AS node, min(d + weight) AS d FROM distance JOIN edge ON node = src GROUP BY dst) offer
        LEFT JOIN recurring.distance known USING (node)
        WHERE known.d IS NULL OR offer.d < known.d
    )
    FROM distance
) TO '$OUT/distance.csv' (DELIMITER '\t', HEADER false);
