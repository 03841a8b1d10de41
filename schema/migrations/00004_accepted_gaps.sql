-- +goose Up

-- Messages that are gone from the stream, and that an operator has answered for.
-- The range 0 to 0 stands for whatever an earlier stream of the same name held.
create table grantworker.accepted_gaps (
    stream_created timestamptz not null,
    first_sequence bigint not null,
    last_sequence  bigint not null,
    primary key (stream_created, first_sequence, last_sequence)
);
