-- Directed triangles: a cyclic join. The file may repeat an edge, which a relation does not.
CREATE TABLE edge (src INTEGER, dst INTEGER);
COPY edge FROM '$FACTS/edge.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);
CREATE TABLE arc AS SELECT DISTINCT * FROM edge;

SELECT 'triangle', count(*)
FROM arc ab JOIN arc bc ON ab.dst = bc.src JOIN arc ca ON bc.dst = ca.src AND ca.dst = ab.src;
