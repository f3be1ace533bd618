-- Every ledger operation, so that each is atomic. KEYS[1] is the prefix of all keys:
--   load:ID         hash of record, owner, fence, revision, lease (when it ends, in ms) and tags
--   tag:TAG         sorted set of IDs
--   history         sorted set of IDs
--   epoch           hash of name, ticket (the last given) and contested
--   held:RESOURCE   hash from ID to "MODES TICKET"
--   queue:RESOURCE  the same, of those who wait
--   holds:ID        set of the resources that a load holds
--   wants:ID        set of those that it waits for
--   waits           hash from ID to its ledger.Wait
-- The sorted sets order IDs by their text. Leases run on Redis's clock, not on a replica's.
local prefix, operation = KEYS[1], ARGV[1]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local recent = prefix .. 'recent' -- the list of loads in format 1
local history, epoch, waits = prefix .. 'history', prefix .. 'epoch', prefix .. 'waits'

-- read appends each record that exists, and whether it is leased.
local function read(ids, found)
  for _, id in ipairs(ids) do
    local load = redis.call('HMGET', prefix .. 'load:' .. id, 'record', 'lease')
    if load[1] then
      found[#found + 1] = load[1]
      found[#found + 1] = tonumber(load[2]) > now and 'leased' or 'free'
    end
  end
  return found
end

local function tagged(tags)
  local ids, seen = {}, {}
  for _, tag in ipairs(tags) do
    for _, id in ipairs(redis.call('ZRANGE', prefix .. 'tag:' .. tag, 0, -1)) do
      if not seen[id] then
        ids[#ids + 1], seen[id] = id, true
      end
    end
  end
  table.sort(ids)
  return ids
end

-- Replicas of version 0.1 take no part in the locks. A new epoch waits until none holds a
-- lease, and then makes their list of loads a string, on which each of their writes fails.
local function begin_epoch(name)
  local open = read(tagged({'open'}), {})
  for i = 1, #open, 2 do
    if open[i + 1] == 'leased' and cjson.decode(open[i]).version == 1 then
      return ''
    end
  end
  if redis.call('TYPE', recent).ok == 'zset' then
    redis.call('RENAME', recent, history)
  end
  redis.call('SET', recent, 'this ledger is in format 2')
  redis.call('HSET', epoch, 'name', name)
  return name
end

local function claim(id, owner, floor, lease, retention)
  local key = prefix .. 'load:' .. id
  local stored = redis.call('HMGET', key, 'owner', 'fence', 'lease')
  if stored[1] and stored[1] ~= owner and tonumber(stored[3]) > now then
    return 0
  end
  local fence = math.max(floor, tonumber(stored[2]) or 0) + 1
  redis.call('HSET', key, 'owner', owner, 'fence', fence, 'revision', 0, 'lease', now + lease)
  if not stored[1] then
    redis.call('PEXPIRE', key, retention + lease)
  end
  return fence
end

local function store(u, record, old_tags)
  local key = prefix .. 'load:' .. u.id
  local tags = cjson.encode(u.tags or {})
  if tags ~= old_tags then
    for _, tag in ipairs(cjson.decode(old_tags or '[]')) do
      redis.call('ZREM', prefix .. 'tag:' .. tag, u.id)
    end
    for _, tag in ipairs(u.tags or {}) do
      redis.call('ZADD', prefix .. 'tag:' .. tag, 0, u.id)
    end
  end
  if u.drop then
    redis.call('DEL', key)
    redis.call('ZREM', history, u.id)
    return
  end
  redis.call('HSET', key, 'record', record, 'owner', u.owner, 'fence', u.fence, 'revision', u.revision,
    'lease', now + u.lease, 'tags', tags)
  if not u.unlisted then
    redis.call('ZADD', history, 0, u.id)
  end
  if u.tags then
    redis.call('PERSIST', key)
    return
  end
  redis.call('PEXPIRE', key, u.retention)
  for _, id in ipairs(redis.call('ZRANGE', history, 0, -u.history - 1)) do
    redis.call('ZREM', history, id)
    if redis.call('PTTL', prefix .. 'load:' .. id) > 0 then
      redis.call('DEL', prefix .. 'load:' .. id)
    end
  end
end

-- leave takes a load out of the hash of each resource that one of its sets lists.
local function leave(id, set, hash, keep)
  for _, resource in ipairs(redis.call('SMEMBERS', prefix .. set .. id)) do
    if resource ~= keep then
      redis.call('HDEL', prefix .. hash .. resource, id)
      redis.call('SREM', prefix .. set .. id, resource)
    end
  end
end

local function withdraw(id)
  if redis.call('HDEL', waits, id) > 0 then
    leave(id, 'wants:', 'queue:')
  end
end

local function parse(claim)
  local modes, ticket = string.match(claim, '(%d+) (%d+)')
  return tonumber(modes), tonumber(ticket)
end

-- judge is ledger.Request.Judge.
local function judge(id, r, ticket)
  local passed, listed, holders, ahead, nearest = {[id] = true}, {}, {}, nil, 0
  for _, other in ipairs(r.passing or {}) do
    passed[other] = true
  end
  for _, l in ipairs(r.locks) do
    local held, queues = redis.call('HGETALL', prefix .. 'held:' .. l.resource), not (r.instant or r.jump)
    for i = 1, #held, 2 do
      local modes, since = parse(held[i + 1])
      queues = queues and held[i] ~= id
      if not (passed[held[i]] or listed[held[i]]) and bit.band(modes, l.conflicts) ~= 0 and (not r.instant or r.site or since < ticket) then
        holders[#holders + 1], listed[held[i]] = held[i], true
      end
    end
    local queue = queues and redis.call('HGETALL', prefix .. 'queue:' .. l.resource) or {}
    for i = 1, #queue, 2 do
      local modes, since = parse(queue[i + 1])
      if not passed[queue[i]] and bit.band(modes, l.conflicts) ~= 0 and since < ticket and since > nearest then
        ahead, nearest = queue[i], since
      end
    end
  end
  if #holders > 0 or ahead then
    table.sort(holders)
    return cjson.encode({load = id, ticket = ticket, holders = holders[1] and holders, ahead = ahead, site = r.site, committed = r.committed})
  end
end

-- ask returns the load's wait, or nil once it has its locks.
local function ask(id, r)
  local waiting = redis.call('HGET', waits, id)
  local ticket = waiting and cjson.decode(waiting).ticket or redis.call('HINCRBY', epoch, 'ticket', 1)
  local wait = not r.reclaim and judge(id, r, ticket) or nil
  if wait then
    redis.call('HSET', waits, id, wait)
  elseif not r.reclaim then
    withdraw(id)
    redis.call('HSET', epoch, 'contested', 'contested')
  end
  for _, l in ipairs(r.instant and {} or r.locks) do
    local hash, set, modes, since = 'queue:', 'wants:', 0, ticket
    if not wait then
      hash, set = 'held:', 'holds:'
      modes, since = parse(redis.call('HGET', prefix .. hash .. l.resource, id) or string.format('0 %d', ticket))
    end
    redis.call('HSET', prefix .. hash .. l.resource, id, string.format('%d %d', bit.bor(modes, l.modes), since))
    redis.call('SADD', prefix .. set .. id, l.resource)
  end
  return wait
end

-- put returns a refusal or '', the wait or '', whether the epoch was contested, and the records that it found.
local function put(u, record)
  local known = redis.call('HMGET', epoch, 'name', 'contested')
  local stored = redis.call('HMGET', prefix .. 'load:' .. u.id, 'fence', 'revision', 'tags')
  local fence = tonumber(stored[1]) or 0
  if fence > u.fence then
    return {'fenced'}
  elseif u.epoch and u.epoch ~= known[1] or u.known and not stored[1] then
    return {'lost'}
  elseif fence == u.fence and (tonumber(stored[2]) or 0) > u.revision then
    return {'stale'}
  end
  store(u, record, stored[3])
  if u.withdraw or u.unlock then
    withdraw(u.id)
  end
  if u.unlock then
    leave(u.id, 'holds:', 'held:', u.keep)
  end
  local wait = u.request and ask(u.id, u.request)
  return read(wait and {} or tagged(u.find or {}), {'', wait or '', known[2] or ''})
end

if operation == 'put' then
  return put(cjson.decode(ARGV[2]), ARGV[3])
elseif operation == 'get' then
  return read({ARGV[2]}, {})
elseif operation == 'find' then
  return read(tagged({unpack(ARGV, 2)}), {})
elseif operation == 'recent' then
  local list = redis.call('TYPE', recent).ok == 'zset' and recent or history
  return read(redis.call('ZREVRANGE', list, 0, ARGV[2] - 1), {})
elseif operation == 'claim' then
  return claim(ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6]))
end
return redis.call('HGET', epoch, 'name') or begin_epoch(ARGV[2])
