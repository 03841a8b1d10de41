-- +goose Up

-- Postgres refuses to update or delete rows of a published table unless it can tell
-- subscribers which rows they are. These tables have no primary key, and their rows are short.
alter table grantworker.pauses replica identity full;
alter table grantworker.run_outcomes replica identity full;
alter table grantworker.recount_changes replica identity full;
