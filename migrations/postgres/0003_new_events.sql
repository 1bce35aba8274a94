-- The log can now hold `request.comment_erased` and `clock.set_back`, which release 0.1.0 cannot read.
-- Having this migration makes that release refuse the database.
SELECT 1;
