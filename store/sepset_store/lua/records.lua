-- Data sets and jobs are records: each has an owner, and is seen only by those who may read it.

local function add_record(fields)
  fields.created = now
  fields.number = next_number()
  write_hash(key('record', fields.id), fields)
  call('ZADD', key('visible', fields.kind, fields.owner), fields.number, fields.id)
end

local function readable(user, kind, id)
  return call('ZSCORE', key('visible', kind, user), id) and read_hash(key('record', id))
end

-- Returns the id under which the owner has these bytes. A second copy of them is not kept.
local function add_dataset(owner, dataset)
  local content = dataset.sha256 .. ':' .. dataset.file_name
  local id = call('HGET', key('contents', owner), content)
  if not id then
    id = dataset.id
    dataset.kind, dataset.owner = 'dataset', owner
    add_record(dataset)
    call('HSET', key('contents', owner), content, id)
  end
  if call('HGET', key('record', id), 'blob') == dataset.blob then
    call('ZREM', key('garbage'), dataset.blob)
  else
    discard_blob(dataset.blob)
  end
  return id
end

-- An upload is garbage until it is committed. Reserving it again puts off its collection.
function op.reserve_blob(request)
  discard_blob(request.blob, request.delay)
  return true
end

function op.commit_dataset(request)
  local due = call('ZSCORE', key('garbage'), request.dataset.blob)
  local committed = call('EXISTS', key('record', request.dataset.id)) == 1
  if not committed and not (due and tonumber(due) > now) then return refuse('abandoned') end
  return read_hash(key('record', add_dataset(request.user, request.dataset)))
end

function op.get(request)
  return readable(request.user, request.kind, request.id) or refuse(request.kind, request.id)
end

function op.list(request)
  local ids = call('ZREVRANGEBYSCORE', key('visible', request.kind, request.user),
    '(' .. request.before, '-inf', 'LIMIT', 0, request.count)
  local records = {}
  for i, id in ipairs(ids) do records[i] = read_hash(key('record', id)) end
  return records
end

function op.due_garbage(request)
  return call('ZRANGEBYSCORE', key('garbage'), '-inf', now, 'LIMIT', 0, request.count)
end

function op.forget_garbage(request)
  return call('ZREM', key('garbage'), request.blob)
end
