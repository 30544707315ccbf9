-- Has wrk visit every route in turn.
local paths = { {{range .Routes}}"{{.}}page", {{end}} }
local requests, turn = {}, 0

function init()
  for i, path in ipairs(paths) do
    requests[i] = wrk.format(nil, path)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end
