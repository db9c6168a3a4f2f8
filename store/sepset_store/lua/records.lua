-- Data sets and jobs are records: each has an owner, and is seen only by those who may read it.

-- Stands for every user, where a reader is named.
local LAB = '*'

local function charge(user, bytes)
  if bytes ~= 0 then call('HINCRBY', key('stored'), user, string.format('%d', bytes)) end
end

local function stored_bytes(user)
  return tonumber(call('HGET', key('stored'), user) or 0)
end

local function add_record(fields)
  fields.format, fields.created, fields.number = FORMAT, now, next_number()
  write_hash(key('record', fields.id), fields)
  call('ZADD', key('visible', fields.kind, fields.owner), fields.number, fields.id)
end

local function view(user, id)
  local record = read_hash(key('record', id))
  if record.owner == user then record.readers = call('SMEMBERS', key('readers', id)) end
  return record
end

local function readable(user, kind, id)
  return (call('ZSCORE', key('visible', kind, user), id) or call('ZSCORE', key('visible', kind, LAB), id))
    and view(user, id)
end

-- The record if it is the user's to change, or else nothing and the refusal.
local function owned(request)
  local record = readable(request.user, request.kind, request.id)
  if not record then return nil, refuse(request.kind, request.id) end
  if record.owner ~= request.user then return nil, refuse('read only', record.owner) end
  return record
end

local function unshare(record, reader)
  call('SREM', key('readers', record.id), reader)
  call('ZREM', key('visible', record.kind, reader), record.id)
end

local function unname(record)
  if record.name then call('HDEL', key('names', record.kind, record.owner), record.name) end
  call('HDEL', key('record', record.id), 'name')
end

function op.get(request)
  local owner, name = string.match(request.id, '^([^/]*)/(.*)$')
  local id = call('HGET', key('names', request.kind, owner or request.user), name or request.id) or request.id
  return readable(request.user, request.kind, id) or refuse(request.kind, request.id)
end

function op.list(request)
  local ids, numbers = {}, {}
  for _, reader in ipairs({request.user, LAB}) do
    local found = call('ZREVRANGEBYSCORE', key('visible', request.kind, reader),
      '(' .. request.before, '-inf', 'WITHSCORES', 'LIMIT', 0, request.count)
    for i = 1, #found, 2 do
      if not numbers[found[i]] then ids[#ids + 1] = found[i] end
      numbers[found[i]] = tonumber(found[i + 1])
    end
  end
  table.sort(ids, function(a, b) return numbers[a] > numbers[b] end)
  local records = {}
  for i = 1, math.min(#ids, request.count) do records[i] = view(request.user, ids[i]) end
  return records
end

function op.rename(request)
  local record, refusal = owned(request)
  if not record then return refusal end
  local names = key('names', record.kind, record.owner)
  if (call('HGET', names, request.name) or record.id) ~= record.id then return refuse('name', request.name) end
  unname(record)
  if request.name ~= '' then
    call('HSET', names, request.name, record.id)
    call('HSET', key('record', record.id), 'name', request.name)
  end
  return true
end

function op.share(request)
  local record, refusal = owned(request)
  if not record then return refusal end
  local reader = request.reader or LAB
  if request.reader and call('HEXISTS', key('users'), reader) == 0 then return refuse('user', reader) end
  if reader ~= record.owner then
    unshare(record, reader)
    if not request.revoke then
      call('SADD', key('readers', record.id), reader)
      call('ZADD', key('visible', record.kind, reader), record.number, record.id)
    end
  end
  return view(request.user, record.id)
end
