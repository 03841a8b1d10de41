-- +goose Up

-- What operators did. The columns from source on say what it was done to, as
-- far as they apply.
create table grantworker.actions (
    id          bigint generated always as identity primary key,
    acted_at    timestamptz not null default now(),
    acted_by    text not null,
    action      text collate "C" not null,
    -- A phrase that reads on from the operator's name.
    summary     text not null,
    -- Why, in the operator's words.
    note        text not null,
    source      text collate "C",
    business_id text collate "C",
    uid         text collate "C",
    campaign    text collate "C",
    item_id     bigint
);
create index actions_by_boundary on grantworker.actions (business_id, id) where business_id is not null;
create index actions_by_user on grantworker.actions (uid, id) where uid is not null;
create index actions_by_campaign on grantworker.actions (campaign, id) where campaign is not null;
create index actions_on_rules on grantworker.actions (acted_at) where action in ('apply', 'pause', 'resume', 'import');

alter table grantworker.dismissed_events
    add parked_id bigint,
    add parked_at timestamptz,
    add received_at timestamptz;
create index dismissed_events_by_boundary on grantworker.dismissed_events (business_id) where business_id is not null;
create index dismissed_events_by_user on grantworker.dismissed_events (uid) where uid is not null;
