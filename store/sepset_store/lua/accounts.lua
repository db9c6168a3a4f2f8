-- Users, and the digests of their tokens.

function op.set_token(request)
  local old = call('HGET', key('user', request.user), 'token')
  if old then call('HDEL', key('tokens'), old) end
  call('HSET', key('user', request.user), 'token', request.token)
  call('HSET', key('tokens'), request.token, request.user)
  return true
end

function op.token_owner(request)
  return call('HGET', key('tokens'), request.token)
end
