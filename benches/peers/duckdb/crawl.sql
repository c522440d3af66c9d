-- The pages that a crawl finds, and those it misses.
CREATE TABLE link (src VARCHAR, dst VARCHAR);
COPY link FROM '$FACTS/link.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);
CREATE TABLE seed (page VARCHAR);
COPY seed FROM '$FACTS/seed.facts' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', AUTO_DETECT false);

CREATE TABLE found AS
WITH RECURSIVE crawl(page) AS (
    SELECT page FROM seed
    UNION
    SELECT dst FROM crawl JOIN link ON page = src
)
FROM crawl;

SELECT 'found', count(*) FROM found;
COPY (SELECT DISTINCT src FROM link ANTI JOIN found ON src = page)
TO '$OUT/missed.csv' (DELIMITER '\t', HEADER false, QUOTE '');
