-- A job is run as tasks, named JOB/INDEX. Task 0 is the whole job. If it splits into parts 1 to N, it is
-- queued again when they are done, to merge them. A task waits in its owner's queue or is held under a lease.

local function job_of(task)
  return string.match(task, '^(.*)/(%d+)$')
end

local function attempt_blob(task, attempt)
  local id, index = job_of(task)
  return id .. '.' .. index .. '.' .. attempt
end

local function enqueue(job, task, rank, quick)
  call('ZADD', key('queue', job.owner), rank, task)
  if quick then call('ZADD', key('quick', job.owner), rank, task) end
  call('SADD', key('waiting'), job.owner)
end

local function dequeue(owner, task)
  call('ZREM', key('queue', owner), task)
  call('ZREM', key('quick', owner), task)
  if call('EXISTS', key('queue', owner)) == 0 then call('SREM', key('waiting'), owner) end
end

-- The user with the fewest running tasks, and of those the one served longest ago.
local function next_task(lane)
  local best, fewest, earliest
  for _, user in ipairs(call('SMEMBERS', key('waiting'))) do
    local task = call('ZRANGE', key(lane, user), 0, 0)[1]
    local running = call('SCARD', key('running', user))
    local served = tonumber(call('HGET', key('served'), user) or 0)
    local first = not best or running < fewest or (running == fewest and served < earliest)
    if task and first and running < tonumber(call('HGET', key('tasks', (job_of(task))), 'running_limit')) then
      best, fewest, earliest = task, running, served
    end
  end
  return best
end

-- Ends a task's lease, if it has one. Unless `keep`, what the attempt wrote is collected, after long
-- enough for its worker to have noticed.
local function release(job, task, keep)
  if call('ZREM', key('leases'), task) == 0 then return end
  local worker, attempt = unpack(call('HMGET', key('tasks', job.id), 'worker:' .. task, 'attempt:' .. task))
  call('SREM', key('running', job.owner), task)
  call('SREM', key('slots', worker), task)
  if not keep then
    discard_blob(attempt_blob(task, attempt), 60000)
    discard_blob(attempt_blob(task, attempt) .. '.dataset', 60000)
  end
end
