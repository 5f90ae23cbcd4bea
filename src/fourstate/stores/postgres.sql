-- Version 1 of the schema. Users' text is kept as bytea, which takes NUL and suits any database encoding.
-- Each write is a procedure that commits for itself, so no lock ever waits on a client.

do $$ begin
    if to_regnamespace('fourstate') is null then create schema fourstate; end if;
end $$;

create table fourstate.version (version bigint not null);
insert into fourstate.version values (1);

create table fourstate.batches (
    token uuid primary key,
    name bytea not null unique,
    size bigint not null,
    written timestamptz not null default clock_timestamp()
);

create table fourstate.commits (
    token uuid,
    start bigint,
    number bigint not null,
    crc bigint not null,
    data bytea not null,
    primary key (token, start)
);
-- lz4 keeps a full commit within one row. The default method is slower than none.
do $$ begin
    execute 'alter table fourstate.commits alter data set compression lz4';
exception when syntax_error or feature_not_supported then  -- before PostgreSQL 14, or built without it
    alter table fourstate.commits alter data set storage external;
end $$;

create table fourstate.files (token uuid, name bytea, data bytea not null, primary key (token, name));

create table fourstate.leases (token uuid, runner bytea, until timestamptz not null, primary key (token, runner));

create unlogged table fourstate.waiting (
    token uuid,
    writer text,
    since timestamptz,
    until timestamptz not null,
    primary key (token, writer)
);

create function fourstate.commit_synchronously() returns void language plpgsql as $$
begin
    if current_setting('synchronous_commit') not in ('on', 'remote_apply') then
        perform set_config('synchronous_commit', 'on', true);
    end if;
end $$;

create procedure fourstate.create_batch(batch uuid, called bytea, lines bytea, lines_crc bigint)
language plpgsql as $$
begin
    perform fourstate.commit_synchronously();
    insert into fourstate.batches values (batch, called, length(lines)) on conflict do nothing;
    if found then
        insert into fourstate.commits values (batch, 0, 1, lines_crc, lines);
    end if;
    commit;
end $$;

create procedure fourstate.rename_batch(batch uuid, called bytea, inout renamed bigint) language plpgsql as $$
begin
    perform fourstate.commit_synchronously();
    update fourstate.batches set name = called
    where token = batch and not exists (select from fourstate.batches where name = called and token <> batch);
    renamed := found::int;
    commit;
end $$;

create procedure fourstate.delete_batch(batch uuid) language plpgsql as $$
begin
    perform fourstate.commit_synchronously();
    delete from fourstate.batches where token = batch;
    delete from fourstate.commits where token = batch;
    delete from fourstate.files where token = batch;
    delete from fourstate.leases where token = batch;
    delete from fourstate.waiting where token = batch;
    commit;
end $$;

-- A plan is kept, and one made while the table was small would go on reading all of it.
create function fourstate.crc_at(batch uuid, place bigint) returns bigint
language plpgsql stable set enable_seqscan = off set enable_sort = off as $$
begin
    return (
        select case when start + length(data) = place then crc end from fourstate.commits
        where token = batch and start < place order by start desc limit 1
    );
end $$;

create function fourstate.bytes_from(batch uuid, place bigint, most bigint) returns bytea
language plpgsql stable set enable_seqscan = off as $$
begin
    return (
        select string_agg(data, '' order by start) from fourstate.commits
        where token = batch and start >= place and start < place + most
    );
end $$;

create function fourstate.page(batch uuid, called bytea, place bigint, most bigint)
returns table (log_size bigint, crc_before bigint, lines bytea) language plpgsql stable as $$
begin
    return query
    select size, coalesce(fourstate.crc_at(batch, place), -1),
        case when size > place then fourstate.bytes_from(batch, place, most) end
    from fourstate.batches where token = batch and name = called;
end $$;

create function fourstate.ahead_of(batch uuid, me text) returns bigint language plpgsql as $$
begin
    return (
        select count(*) from fourstate.waiting
        where token = batch and until > clock_timestamp()
            and since < coalesce((select since from fourstate.waiting where token = batch and writer = me), 'infinity')
    );
end $$;

-- Rows are updated rather than deleted, so that the table stays small without a vacuum.
create function fourstate.keep_place(batch uuid, me text, hold float8) returns void language plpgsql as $$
begin
    update fourstate.waiting
    set since = case when hold > 0 then coalesce(since, clock_timestamp()) end,
        until = clock_timestamp() + make_interval(secs => hold)
    where token = batch and writer = me and (hold > 0 or since is not null);
    if not found and hold > 0 then
        delete from fourstate.waiting where token = batch and until < clock_timestamp() - interval '1 minute';
        insert into fourstate.waiting
        values (batch, me, clock_timestamp(), clock_timestamp() + make_interval(secs => hold)) on conflict do nothing;
    end if;
end $$;

create procedure fourstate.queue(batch uuid, me text, hold float8, inout ahead bigint) language plpgsql as $$
begin
    perform fourstate.keep_place(batch, me, hold);
    commit;
    ahead := fourstate.ahead_of(batch, me);
end $$;

create procedure fourstate.append(
    batch uuid, called bytea, head bigint, head_crc bigint, lines bytea, lines_number bigint, lines_crc bigint,
    me text, hold float8, inout verdict bigint
) language plpgsql as $$
declare
    log_size bigint;
    intact boolean := fourstate.crc_at(batch, head) is not distinct from head_crc;
begin
    if intact and fourstate.ahead_of(batch, me) = 0 then
        update fourstate.batches set size = head + length(lines), written = clock_timestamp()
        where token = batch and name = called and size = head;
        if found then
            perform fourstate.commit_synchronously();
            insert into fourstate.commits values (batch, head, lines_number, lines_crc, lines);
            perform fourstate.keep_place(batch, me, 0);
            commit;
            verdict := -1;
            return;
        end if;
    end if;
    select size into log_size from fourstate.batches where token = batch and name = called;
    if not found then
        verdict := -2;
    elsif log_size < head or (head > 0 and not intact) then
        verdict := -3;
    elsif fourstate.crc_at(batch, head + length(lines)) = lines_crc and fourstate.bytes_from(batch, head, 1) = lines then
        verdict := -1;
    else
        perform fourstate.keep_place(batch, me, hold);
        commit;
        verdict := 2 * fourstate.ahead_of(batch, me) + (log_size > head)::int;
    end if;
end $$;

create procedure fourstate.renew(batch uuid, me bytea, seconds float8) language plpgsql as $$
begin
    if seconds > 0 then
        insert into fourstate.leases
        select token, me, clock_timestamp() + make_interval(secs => seconds) from fourstate.batches where token = batch
        on conflict (token, runner) do update set until = excluded.until;
    else
        delete from fourstate.leases where token = batch and runner = me;
    end if;
    commit;
end $$;

create procedure fourstate.put(batch uuid, called bytea, content bytea) language plpgsql as $$
begin
    perform fourstate.commit_synchronously();
    insert into fourstate.files select token, called, content from fourstate.batches where token = batch
    on conflict (token, name) do update set data = excluded.data;
    commit;
end $$;

-- The rest is for people. What the database cannot hold as text is shown as a backslash escape.

create function fourstate.as_text(bytes bytea) returns text language plpgsql stable as $$
begin
    return convert_from(bytes, 'UTF8');
exception when data_exception then
    return encode(bytes, 'escape');
end $$;

create function fourstate.as_json(line bytea) returns jsonb language plpgsql stable as $$
declare
    one constant text := chr(92);
    two constant text := one || one;
    aside constant text := chr(1);
    words text;
begin
    return convert_from(line, 'UTF8')::jsonb;
exception when data_exception or feature_not_supported then
    begin
        words := convert_from(line, 'UTF8');
    exception when data_exception then
        words := replace(replace(replace(encode(line, 'escape'), two, aside), one, two), aside, one);
    end;
    return replace(replace(replace(words, two, aside), one || 'u', two || 'u'), aside, two)::jsonb;
end $$;

create view fourstate.records as
select batch.name as batch, commits.number as commit, line.number as line, record ->> 'type' as type,
    record ->> 'id' as id, record ->> 'state' as state, (record ->> 'attempt')::bigint as attempt,
    to_timestamp((record ->> 'at')::float8) as at, record
from (select token, fourstate.as_text(name) as name from fourstate.batches offset 0) as batch
join fourstate.commits using (token),
    unnest(string_to_array(encode(data, 'escape'), chr(10))) with ordinality as line (escaped, number),
    lateral (select fourstate.as_json(decode(escaped, 'escape')) as record where escaped <> '' offset 0) as parsed
where record ->> 'type' <> 'commit';

create view fourstate.tasks as
select distinct on (batch, id) batch, id, state, attempt as attempts, at, record
from fourstate.records where id is not null
order by batch, id, commit desc, line desc;
