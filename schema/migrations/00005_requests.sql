-- +goose Up

-- The first answer to each Idempotency-Key, written with what it describes.
create table grantworker.requests (
    answered_at timestamptz not null default now(),
    -- The API token's name.
    caller      text collate "C" not null,
    request_key text collate "C" not null,
    -- A hash of what was asked.
    fingerprint bytea not null,
    answer      jsonb not null,
    primary key (caller, request_key)
);

-- Granted events for the console's chart, added up as the outbox is relayed.
-- Each connection has rows of its own, so that relays never wait for each other.
create table grantworker.grant_counts (
    minute  timestamptz not null,
    events  bigint not null,
    backend integer not null,
    primary key (minute, backend)
) with (fillfactor = 50);

-- Who is signed in to the console, by a hash of their cookie.
create table grantworker.console_sessions (
    digest     bytea primary key,
    expires_at timestamptz not null
);
