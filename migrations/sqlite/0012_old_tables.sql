-- By now they are empty.
DROP TABLE old_events;
DROP TABLE old_contents;
DROP TABLE old_summaries;
DROP TABLE old_requests;
