-- +goose Up

-- While a table is small, all its indexes seem equally cheap, and a plan that is made then
-- outlives that time. So an index that Postgres might choose for a look-up has to be good at it.

-- With the source alone, a look-up of one order read every parked purchase.
drop index grantworker.parked_events_by_source;
create index parked_events_by_source on grantworker.parked_events (source, business_id);

-- The condition holds for every row. It keeps the index from a query that names only an id.
drop index grantworker.parked_events_by_reason;
create index parked_events_by_reason on grantworker.parked_events (reason, id) where reason is not null;
