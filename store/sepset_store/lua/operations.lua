-- What an administrator looks at, and backs up.

function op.announce_worker(request)
  call('ZADD', key('workers'), now + request.lease, cjson.encode({request.worker, request.slots}))
  call('ZREMRANGEBYSCORE', key('workers'), '-inf', now)
  return true
end

function op.status()
  local status = {now = now, workers = {}, waiting = 0, running = call('ZCARD', key('leases')), stored = 0}
  for i, entry in ipairs(call('ZRANGEBYSCORE', key('workers'), '(' .. now, '+inf')) do
    local name, slots = unpack(cjson.decode(entry))
    status.workers[i] = {name = name, slots = slots, busy = call('SCARD', key('slots', name))}
  end
  for _, user in ipairs(call('SMEMBERS', key('waiting'))) do
    status.waiting = status.waiting + call('ZCARD', key('queue', user))
  end
  for _, bytes in ipairs(call('HVALS', key('stored'))) do status.stored = status.stored + bytes end
  status.ended = read_hash(key('ended'))
  return status
end

function op.hold_blobs(request)
  call('ZADD', key('backups'), now + request.delay, request.holder)
  return call('ZREMRANGEBYSCORE', key('backups'), '-inf', now)
end

local READ = {
  string = function(name) return call('GET', name) end,
  hash = read_hash,
  list = function(name) return call('LRANGE', name, 0, -1) end,
  set = function(name) return call('SMEMBERS', name) end,
  zset = function(name) return call('ZRANGE', name, 0, -1, 'WITHSCORES') end,
}

-- Every key that matters, as of one instant.
function op.snapshot()
  local passing = {[key('wakeups')] = true, [key('workers')] = true, [key('backups')] = true}
  local keys = {}
  for _, name in ipairs(call('KEYS', key('*'))) do
    local kind = call('TYPE', name).ok
    if not passing[name] then keys[name] = {kind, READ[kind](name)} end
  end
  return keys
end
