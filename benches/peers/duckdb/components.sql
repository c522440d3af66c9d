-- Connected components, each named by its least node. A row replaces the one with its key, and only if it is better.
CREATE TABLE edge (src INTEGER, dst INTEGER, weight INTEGER);
COPY edge FROM '$FACTS/edge.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);
CREATE TABLE neighbour AS SELECT src, dst FROM edge UNION ALL SELECT dst, src FROM edge;

COPY (
    WITH RECURSIVE component(node, label) USING KEY (node) AS (
        SELECT DISTINCT src, src FROM neighbour
        UNION ALL
        SELECT offer.node, offer.label
        FROM (SELECT dst AS node, min(label) AS label FROM component JOIN neighbour ON node = src GROUP BY dst) offer
        JOIN recurring.component known USING (node)
        WHERE offer.label < known.label
    )
    FROM component
) TO '$OUT/component.csv' (DELIMITER '\t', HEADER false);
