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

-- Whoever runs the upgrade, the new tables get the owner and the rights of one that
-- the same roles already read and write.
-- +goose StatementBegin
do $$ begin
    execute (
        select string_agg(format('alter table grantworker.%I owner to %s;', heir, relowner::regrole) || coalesce((
            select string_agg(format('grant %s on grantworker.%I to %s;', privilege_type, heir,
                case grantee when 0 then 'public' else grantee::regrole::text end), ' ')
            from aclexplode(relacl)), ''), ' ')
        from pg_class, unnest(array['binding', 'lane_marks']) heir where oid = 'grantworker.stream_trims'::regclass);
end $$;
-- +goose StatementEnd
