-- Uploads, and the blobs that wait to be deleted.

local function content_of(dataset)
  return dataset.sha256 .. ':' .. dataset.file_name
end

-- Returns the id under which the owner has these bytes. A second copy of them is not kept.
local function add_dataset(owner, dataset)
  local id = call('HGET', key('contents', owner), content_of(dataset))
  if not id then
    id = dataset.id
    dataset.kind, dataset.owner = 'dataset', owner
    add_record(dataset)
    charge(owner, dataset.size)
    call('HSET', key('contents', owner), content_of(dataset), id)
  end
  call('ZADD', key('ages'), now, id)
  if call('HGET', key('record', id), 'blob') == dataset.blob then
    call('ZREM', key('garbage'), dataset.blob)
  else
    discard_blob(dataset.blob)
  end
  return id
end

-- Once a blob is due, the sweeper may have deleted it.
local function is_reserved(blob)
  return tonumber(call('ZSCORE', key('garbage'), blob) or 0) > now
end

-- An upload is garbage until it is committed. Reserving it again puts off its collection.
function op.reserve_blob(request)
  if request.again and not is_reserved(request.blob) then return refuse('abandoned') end
  discard_blob(request.blob, request.delay)
  return true
end

function op.stored_bytes(request)
  return stored_bytes(request.user)
end

function op.commit_dataset(request)
  local dataset = request.dataset
  if call('HEXISTS', key('contents', request.user), content_of(dataset)) == 0 then
    if not is_reserved(dataset.blob) then return refuse('abandoned') end
    if stored_bytes(request.user) + dataset.size > request.storage then
      discard_blob(dataset.blob)
      return refuse('storage', request.storage)
    end
  end
  return view(request.user, add_dataset(request.user, dataset))
end

function op.due_garbage(request)
  if call('ZCOUNT', key('backups'), '(' .. now, '+inf') > 0 then return {} end
  return call('ZRANGEBYSCORE', key('garbage'), '-inf', now, 'LIMIT', 0, request.count)
end

function op.forget_garbage(request)
  return call('ZREM', key('garbage'), request.blob)
end
