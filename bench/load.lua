-- For wrk: posts the body in the file args[1] with the key args[2], each time with a new number in place of SERIAL.
local parts, headers, serial = {}, {}, 100000

function init(args)
  local body = assert(io.open(args[1])):read("*a")
  for part in (body .. "SERIAL"):gmatch("(.-)SERIAL") do
    parts[#parts + 1] = part
  end
  headers["Content-Type"] = "application/json"
  headers["Authorization"] = "Bearer " .. args[2]
end

function request()
  serial = serial + 1
  return wrk.format("POST", nil, headers, table.concat(parts, tostring(serial)))
end
