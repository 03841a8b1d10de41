-- +goose Up

-- How far this database is known to hold what each lane has acked.
create table grantworker.lane_marks (
    stream_created timestamptz not null,
    lane           text not null,
    -- The database holds every event of the lane up to this sequence.
    held_to        bigint not null default 0,
    -- Messages up to this sequence were handed out before this incarnation was
    -- first seen, so an ack does not show that it holds their events.
    doubted_to     bigint not null,
    incarnation    text not null,
    -- When an acked event was first found missing. Null once none is.
    behind_since   timestamptz,
    primary key (stream_created, lane)
);

-- The time from which a replay is still complete, and the time at which that
-- will be a whole replay window ago.
alter table grantworker.stream_trims add complete_since timestamptz, add short_until timestamptz;
