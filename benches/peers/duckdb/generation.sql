-- Pairs of nodes that lie equally far below a common ancestor.
CREATE TABLE edge (parent INTEGER, child INTEGER);
COPY edge FROM '$FACTS/edge.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);

WITH RECURSIVE peer(a, b) AS (
    SELECT l.child, r.child FROM edge l JOIN edge r USING (parent) WHERE l.child <> r.child
    UNION
    SELECT l.child, r.child FROM edge l JOIN peer ON l.parent = peer.a JOIN edge r ON r.parent = peer.b
)
SELECT 'peer', count(*) FROM peer;
