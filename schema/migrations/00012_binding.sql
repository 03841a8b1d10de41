-- +goose Up

-- The streams that this database takes its events from. It has one row at most.
create table grantworker.binding (
    only_row boolean primary key default true check (only_row),
    stream   text not null,
    -- The first contact, or the last `grantworker adopt`.
    since    timestamptz not null,
    -- The addresses under which workers have reached that NATS.
    servers  text[] not null
);
