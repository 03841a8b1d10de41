-- +goose Up

-- A later import adds only the spending that earlier ones did not record.
create index spends_imported on grantworker.spends (idempotent) where purpose = 'import';
