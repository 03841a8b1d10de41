-- +goose Up

-- How often in a row the event has failed in Postgres, which sets the pause before its next try.
alter table grantworker.parked_events add failures integer not null default 0;

-- Batches now look for dismissed events by their business id.
drop index grantworker.dismissed_events_sound;
