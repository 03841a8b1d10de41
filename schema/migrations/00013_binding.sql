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

-- Every migration that adds a table or a view calls this. Whoever runs the upgrade, the new
-- ones then have the owner and the rights of a table that the same roles already read and write.
-- +goose StatementBegin
create function grantworker.copy_rights(model regclass, variadic heirs regclass[]) returns void language plpgsql as $$ begin
    execute (
        select string_agg(format('alter table %s owner to %s;', heir, relowner::regrole) || coalesce((
            select string_agg(format('grant %s on %s to %s;', privilege_type, heir,
                case grantee when 0 then 'public' else grantee::regrole::text end), ' ')
            from aclexplode(relacl)), ''), ' ')
        from pg_class, unnest(heirs) heir where oid = model);
end $$;
-- +goose StatementEnd

-- Another role may run the next upgrade. The function has only its caller's rights.
grant execute on function grantworker.copy_rights to public;

select grantworker.copy_rights('grantworker.stream_trims', 'grantworker.binding', 'grantworker.lane_marks');
