-- What workers and the sweeper do to tasks.

-- The fence: the task's job, only if this attempt still holds the lease.
local function held(request)
  local id = job_of(request.task)
  local attempt = tonumber(call('HGET', key('tasks', id), 'attempt:' .. request.task))
  return attempt == request.attempt and call('ZSCORE', key('leases'), request.task)
    and read_hash(key('record', id))
end

-- Events are numbered within an attempt, so a repeated call adds none twice.
local function record_progress(job, request)
  local field = 'events:' .. request.task
  local recorded = tonumber(call('HGET', key('tasks', job.id), field))
  for _, event in ipairs(request.progress) do
    if event[1] > recorded then
      add_progress(job.id, event[2], event[3], event[4])
      call('HSET', key('tasks', job.id), field, event[1])
    end
  end
end

-- A worker whose `slots` are all taken has one more, for quick tasks alone.
function op.claim(request)
  local busy = call('SCARD', key('slots', request.worker))
  local lane = busy < request.slots and 'queue' or 'quick'
  local task = next_task(lane)
  if not task then return false end

  local id, index = job_of(task)
  local job, tasks = read_hash(key('record', id)), key('tasks', id)
  dequeue(job.owner, task)
  call('ZADD', key('leases'), now + request.lease, task)
  call('SADD', key('running', job.owner), task)
  if lane == 'queue' then call('SADD', key('slots', request.worker), task) end
  call('HSET', key('served'), job.owner, next_number())
  call('HSET', tasks, 'worker:' .. task, request.worker, 'events:' .. task, 0, 'claimed:' .. task, now)
  call('HSET', key('record', id), 'state', 'running', 'started', job.started or now)

  local attempt, parts = call('HINCRBY', tasks, 'attempt:' .. task, 1), {}
  if index == '0' then
    for part = 1, tonumber(job.parts or 0) do parts[part] = call('HGET', tasks, 'blob:' .. id .. '/' .. part) end
  end
  return {
    task = task, attempt = attempt, blob = attempt_blob(task, attempt), owner = job.owner,
    quick_only = lane == 'quick', busy = busy + 1, parts = parts,
    spec = call('HGET', tasks, 'spec'), inputs = call('HGET', tasks, 'inputs'),
    limits = call('HGET', tasks, 'limits'), spent = call('HGET', tasks, 'spent'), stored = stored_bytes(job.owner),
  }
end

function op.renew(request)
  local job = held(request)
  if not job then return false end
  call('ZADD', key('leases'), now + request.lease, request.task)
  record_progress(job, request)
  return true
end

function op.split(request)
  local job = held(request)
  if not job then return false end
  release(job, request.task, true)
  call('HSET', key('record', job.id), 'parts', request.parts, 'stage', request.stage)
  for part = 1, request.parts do enqueue(job, job.id .. '/' .. part, job.number) end
  add_progress(job.id, request.stage, 0, request.parts)
  return true
end

-- Publishes what the attempt wrote: a part, or the result together with any data set it made.
function op.finish(request)
  local id, index = job_of(request.task)
  local job, blob = held(request), attempt_blob(request.task, request.attempt)
  if not job then
    local published = call('HGET', key('record', id), 'blob') == blob
      or call('HGET', key('tasks', id), 'blob:' .. request.task) == blob
    if not published then
      discard_blob(blob)
      -- In a repeated call, the data set may have outlived its job.
      if request.dataset and call('EXISTS', key('record', request.dataset.id)) == 0 then
        discard_blob(request.dataset.blob)
      end
    end
    return published
  end

  record_progress(job, request)
  release(job, request.task, true)
  if index == '0' then
    local made = request.dataset and add_dataset(job.owner, request.dataset)
    end_job(job, {state = 'succeeded', blob = blob, size = request.size, dataset_id = made})
    charge(job.owner, request.size)
  else
    call('HSET', key('tasks', id), 'blob:' .. request.task, blob)
    call('HINCRBY', key('tasks', id), 'spent', now - call('HGET', key('tasks', id), 'claimed:' .. request.task))
    local done, parts = call('HINCRBY', key('tasks', id), 'done', 1), tonumber(job.parts)
    add_progress(id, job.stage, done, parts)
    if done == parts then enqueue(job, id .. '/0', job.number) end
  end
  return true
end

function op.fail(request)
  local job = held(request)
  if not job then return false end
  end_job(job, {state = 'failed', failure_code = request.code, failure = request.message})
  return true
end

-- Puts a task back for an ordinary slot.
local function requeue(job, task)
  release(job, task)
  enqueue(job, task, job.number)
  if not job.parts then call('HSET', key('record', job.id), 'state', 'queued') end
end

-- The attempt does not count as lost.
function op.give_back(request)
  local job = held(request)
  if not job then return false end
  requeue(job, request.task)
  return true
end

function op.expire_leases(request)
  local expired = call('ZRANGEBYSCORE', key('leases'), '-inf', request.before)
  for _, task in ipairs(expired) do
    local job = read_hash(key('record', (job_of(task))))
    if is_active(job) then
      if call('HINCRBY', key('tasks', job.id), 'losses:' .. task, 1) < request.attempts then
        requeue(job, task)
        add_progress(job.id, 'waiting for another worker', 0, 0)
      else
        end_job(job, {state = 'failed', failure_code = request.code, failure = request.message})
      end
    end
  end
  return expired
end
