-- The nodes that can be reached from a set of sources.
CREATE TABLE edge (src INTEGER, dst INTEGER, weight INTEGER);
COPY edge FROM '$FACTS/edge.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);
CREATE TABLE source (node INTEGER);
COPY source FROM '$FACTS/source.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);

WITH RECURSIVE reached(node) AS (
    SELECT node FROM source
    UNION
    SELECT dst FROM reached JOIN edge ON node = src
)
SELECT 'reached', count(*) FROM reached;
