-- Deleting records, at their owner's wish or at the end of the retention period.

local function delete_record(id)
  local record = read_hash(key('record', id))
  if record.kind == 'job' then
    if is_active(record) then end_job(record, {state = 'cancelled'}) end
    call('HDEL', key('requests', record.owner), record.request_id)
  else
    call('HDEL', key('contents', record.owner), content_of(record))
  end
  if record.blob then
    discard_blob(record.blob)
    charge(record.owner, -record.size)
  end
  for _, reader in ipairs(call('SMEMBERS', key('readers', id))) do unshare(record, reader) end
  unshare(record, record.owner)
  unname(record)
  call('ZREM', key('ages'), id)
  call('DEL', key('record', id), key('progress', id))
end

function op.delete(request)
  local record, refusal = owned(request)
  if not record then return refusal end
  delete_record(record.id)
  return true
end

-- A job's age counts from its end, and it has none until then.
function op.delete_older(request)
  local ids = call('ZRANGEBYSCORE', key('ages'), '-inf', now - request.age, 'LIMIT', 0, request.count)
  for _, id in ipairs(ids) do delete_record(id) end
  return #ids
end
