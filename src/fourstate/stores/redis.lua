-- Every operation on a Redis store. A script does not roll back, so each checks all before it writes.
-- A commit is a stream entry whose id is its offset and its number.
local names, heads, log, waiting, leases, files = unpack(KEYS)
local operation, token, name = ARGV[1], ARGV[2], ARGV[3]
local COMMITTED, GONE, BROKEN = -1, -2, -3

local function now()
    local time = redis.call('TIME')
    return time[1] * 1e6 + time[2]
end

local function digits(number)
    return string.format('%.0f', number)
end

local function size()
    local head = redis.call('HGET', names, name) == token and redis.call('HGET', heads, token)
    return head and tonumber(string.match(head, '^%d+'))
end

local function crc_at(offset)
    local entry = offset > 0 and redis.call('XREVRANGE', log, digits(offset - 1), '-', 'COUNT', 1)[1]
    local ends_there = entry and string.match(entry[1], '^%d+') + #(entry[2][4] or '') == offset
    return ends_there and tonumber(entry[2][2]) or -1
end

local function bytes_from(offset, most)
    local parts = {}
    for n, entry in ipairs(redis.call('XRANGE', log, digits(offset), digits(offset + most - 1))) do
        parts[n] = entry[2][4] or ''
    end
    return table.concat(parts)
end

local function commit(offset, number, crc, lines)
    redis.call('XADD', log, digits(offset) .. '-' .. number, 'crc', crc, 'lines', lines)
    redis.call('HSET', heads, token, digits(offset + #lines) .. ' ' .. digits(now()))
end

-- The queue is worth nothing after a restart, so its changes wait for no disk.
local function unsynced(...)
    redis.set_repl(redis.REPL_NONE)
    redis.call(...)
    redis.set_repl(redis.REPL_ALL)
end

-- How many writers are ahead of this one, and since when it has waited.
local function place(writer)
    local time, entries, others, mine, ahead = now(), redis.call('HGETALL', waiting), {}, nil, 0
    for n = 1, #entries, 2 do
        local since, ends = string.match(entries[n + 1], '(%d+) (%d+)')
        if entries[n] == writer then
            mine = tonumber(since)
        elseif tonumber(ends) > time then
            others[#others + 1] = tonumber(since)
        elseif tonumber(ends) < time - 60e6 then
            unsynced('HDEL', waiting, entries[n])
        end
    end
    for _, since in ipairs(others) do
        if not mine or since < mine then ahead = ahead + 1 end
    end
    return ahead, mine
end

local operations = {}

function operations.batches()
    local found = redis.call('HGETALL', names)
    for n = 2, #found, 2 do
        found[n] = string.match(redis.call('HGET', heads, found[n]) or '', ' (%d+)') or '0'
    end
    return found
end

function operations.create(lines, crc)
    if redis.call('HEXISTS', names, name) == 0 then
        commit(0, 1, crc, lines)
        redis.call('HSET', names, name, token)
    end
end

function operations.rename(new_name)
    local holder = redis.call('HGET', names, new_name)
    if holder or redis.call('HGET', names, name) ~= token then return holder == token and 1 or 0 end
    redis.call('HSET', names, new_name, token)
    redis.call('HDEL', names, name)
    return 1
end

function operations.delete()
    if redis.call('HGET', names, name) == token then
        redis.call('HDEL', names, name)
        redis.call('HDEL', heads, token)
        redis.call('UNLINK', log, waiting, leases, files)
    end
end

function operations.fetch(offset, most)
    local total, from = size(), tonumber(offset)
    return total and {total, crc_at(from), bytes_from(from, most)} or {}
end

function operations.queue(writer, hold)
    if tonumber(hold) == 0 or not size() then
        unsynced('HDEL', waiting, writer)
        return 0
    end
    local ahead, since = place(writer)
    unsynced('HSET', waiting, writer, digits(since or now()) .. ' ' .. digits(now() + hold * 1e6))
    return ahead
end

function operations.append(offset, head_crc, lines, number, crc, writer, hold)
    local total, head = size(), tonumber(offset)
    if not total then return GONE end
    if total < head or (head > 0 and crc_at(head) ~= tonumber(head_crc)) then return BROKEN end
    if total > head then
        if bytes_from(head, 1) == lines then return COMMITTED end
        return 2 * operations.queue(writer, hold) + 1
    end
    local ahead, since = place(writer)
    if ahead > 0 then return 2 * operations.queue(writer, hold) end
    commit(head, number, crc, lines)
    if since then unsynced('HDEL', waiting, writer) end
    return COMMITTED
end

function operations.renew(runner, seconds)
    if tonumber(seconds) == 0 then
        redis.call('ZREM', leases, runner)
    elseif redis.call('HEXISTS', heads, token) == 1 then
        redis.call('ZADD', leases, digits(now() + seconds * 1e6), runner)
    end
end

function operations.present()
    return redis.call('ZRANGEBYSCORE', leases, '(' .. digits(now()), '+inf')
end

function operations.put(file, content)
    if redis.call('HEXISTS', heads, token) == 1 then redis.call('HSET', files, file, content) end
end

return operations[operation](unpack(ARGV, 4))
