# SPDX-License-Identifier: GPL-2.0
# Turns the output of "rdmaring bench --json" into the lines that "measure" keeps.
.results[]
| ([ "rdmaring", (.protocol // empty | select(. != "write")), (.mode // empty | select(. != "copy")),
     (.wait // empty | select(. != "block")) ]
   | join(" ")) as $contender
| ([ .benchmark, .workload // empty,
     first({ channels, keys, nodes } | to_entries[] | select(.value) | "\(.key)=\(.value)") ]
   | join(" ")) as $benchmark
| (.size // 0) as $size
| del(.size, .count, .channels, .keys, .nodes, .burst)
| if .benchmark == "rate" then del(.bytes_per_s)
  elif .benchmark == "bandwidth" then del(.messages_per_s)
  else . end
| to_entries[]
| select(.value | type == "number")
| [ $contender, $benchmark, $size, .key, .value ]
| @tsv
