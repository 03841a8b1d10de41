-- +goose Up

-- The items that `catalog apply` is counting while grants go on. Whatever changes
-- them notes that in recount_changes. The deadline ends this if the apply dies.
alter table grantworker.rules
    add recounted bigint[],
    add recount_until timestamptz;

create table grantworker.recount_changes (
    item_id bigint not null,
    held    bigint not null,
    spent   bigint not null,
    uid     text collate "C" not null
);
create index recount_changes_by_item on grantworker.recount_changes (item_id);
