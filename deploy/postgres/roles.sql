-- The schema grantworker and its three roles. Run it once in the database, before
-- the first migration, as a superuser or as an owner who may create roles:
--
--   psql "$ADMIN_URL" -v ON_ERROR_STOP=1 -f deploy/postgres/roles.sql
--
-- No role can log in with a password until it has one: \password grantworker_worker
begin;

-- docs/deployment.md gives the role of each command. This one owns the schema.
create role grantworker_migrator login;
-- Changes rows, and nothing else.
create role grantworker_worker login;
-- Only reads. It also suits your own SQL.
create role grantworker_reader login;

-- Anyone but a superuser needs this for the statements below.
grant grantworker_migrator to current_user;

do $$ begin
    execute format('grant connect on database %I to grantworker_migrator, grantworker_worker, grantworker_reader',
        current_database());
end $$;

create schema grantworker authorization grantworker_migrator;
grant usage on schema grantworker to grantworker_worker, grantworker_reader;

-- Default privileges also cover what later migrations add.
alter default privileges for role grantworker_migrator in schema grantworker
    grant select, insert, update, delete on tables to grantworker_worker;
alter default privileges for role grantworker_migrator in schema grantworker
    grant usage on sequences to grantworker_worker;
alter default privileges for role grantworker_migrator in schema grantworker
    grant execute on functions to grantworker_worker;
alter default privileges for role grantworker_migrator in schema grantworker
    grant select on tables to grantworker_reader;

commit;
