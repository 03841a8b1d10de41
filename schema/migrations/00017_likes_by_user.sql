-- +goose Up

-- Building these reads both tables, which may take any time.
select set_config(name, '0', true) from pg_settings where name in ('statement_timeout', 'lock_timeout', 'transaction_timeout');

-- Exporting or erasing a user has to find their likes and their messages.
-- The first has the message too, since Postgres might choose it to look up one like.
create index likes_by_liker on grantworker.likes (liker_uid, message_id);
create index messages_by_author on grantworker.messages (author_uid);
