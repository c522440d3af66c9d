-- Transitive closure of a directed graph.
CREATE TABLE edge (src INTEGER, dst INTEGER);
COPY edge FROM '$FACTS/edge.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);

WITH RECURSIVE path(src, dst) AS (
    SELECT src, dst FROM edge
    UNION
    SELECT path.src, edge.dst FROM path JOIN edge ON path.dst = edge.src
)
SELECT 'path', count(*) FROM path;
