-- +goose Up

-- While a table is small, all its indexes seem equally cheap, and a plan that is made then
-- outlives that time. So an index that Postgres might choose for a look-up has to be good at it.

-- With the source alone, a look-up of one order read every parked purchase. The condition holds
-- for every row, and keeps the index from a query that names no source.
drop index grantworker.parked_events_by_source;
create index parked_events_by_source on grantworker.parked_events (source, business_id) where source is not null;

-- Likewise, this condition keeps the index from a query that names only an id.
drop index grantworker.parked_events_by_reason;
create index parked_events_by_reason on grantworker.parked_events (reason, id) where reason is not null;
