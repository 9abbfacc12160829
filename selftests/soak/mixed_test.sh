#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Channels and regions at once, with random kills, for RDMARING_SOAK_SECONDS (10).
# shellcheck source=selftests/common/tap.sh
. "$(dirname "$0")/../common/tap.sh"

readonly SEED=${RDMARING_TEST_SEED:-$((SRANDOM % 30000))}
readonly END=$((SECONDS + ${RDMARING_SOAK_SECONDS:-10}))
readonly PROTOCOLS=(write polled send) RINGS=(16K 64K 256K 2M)

# One in two victims is killed, at any time within its first second and a half.
maybe_kill() {
	((RANDOM % 2)) || return 1
	local victims=("$@")
	local victim=${victims[RANDOM % $#]} tenths=$((RANDOM % 15))

	sleep "$((tenths / 10)).$((tenths % 10))"
	kill -KILL "$victim" 2>/dev/null || true
}

# Whatever dies, the output is a prefix of the input, and success means all of it.
transfer() {
	local name=$1 port=$2 killed='' listened=0 connected=0 listener connector
	local options=(--ring-size "${RINGS[RANDOM % 4]}" --key-file key --peer-timeout 30)
	local protocol=${PROTOCOLS[RANDOM % 3]} address=$RDMARING_TEST_ADDR:$port

	: >"$name.out"
	timeout 600 rdmaring listen "${options[@]}" "$address" </dev/null >"$name.out" 2>"$name.log" &
	listener=$!
	rdmaring connect "${options[@]}" --protocol "$protocol" --wait 30 "$address" <input \
		2>>"$name.log" &
	connector=$!
	! maybe_kill "$connector" || killed=1
	wait "$connector" || connected=$?
	# It may have died before it connected.
	[[ -z $killed || $connected = 0 ]] || { sleep 0.$((RANDOM % 5)) && kill "$listener"; } || true
	wait "$listener" || listened=$?

	cmp -n "$(stat -c %s "$name.out")" input "$name.out"
	[[ $connected != 0 && $listened != 0 ]] || cmp input "$name.out"
	[[ -n $killed || $connected$listened = 00 ]] || fail "$protocol: $(<"$name.log")"
	echo "$connected" >>transfers
}

# A job either counts right, or fails because one of its processes was killed.
count_primes() {
	local killed='' status=0 launcher ranks=()

	rdmaring dsm run --nodes $((2 + RANDOM % 3)) --size 1M --cache 16K --peer-timeout 30 -- \
		"$BUILD/examples/work_queue" 100000 >primes.out 2>&1 &
	launcher=$!
	sleep 0.$((RANDOM % 10))
	mapfile -t ranks < <(pgrep -P "$launcher")
	! maybe_kill "$launcher" "${ranks[@]}" || killed=1
	wait "$launcher" || status=$?
	[[ $status = 0 || -n $killed ]] || fail "$(<primes.out)"
	[ "$status" != 0 ] || grep -q '^9592 primes' primes.out || fail "$(<primes.out)"
	echo "$status" >>regions
}

# repeat SEED COMMAND...: at least once
repeat() {
	RANDOM=$1
	"${@:2}"
	while ((SECONDS < END)); do
		"${@:2}"
	done
}

live_links() {
	rdmaring stat --json | jq .totals.links
}

summary() {
	echo "# seed $SEED: $(wc -l <"$1") $1, $(grep -vcx 0 "$1") of them cut short" >&3
}

mixed_load_with_kills_loses_and_leaks_nothing() {
	local before workers=() worker

	[ -n "${RDMARING_TEST_ADDR-}" ] || skip "RDMARING_TEST_ADDR is not set"
	echo "seed $SEED"
	before=$(live_links)
	head -c 2M /dev/urandom >input
	rdmaring keygen key
	repeat $((SEED + 1)) transfer first 7601 &
	workers+=($!)
	repeat $((SEED + 2)) transfer second 7602 &
	workers+=($!)
	repeat $((SEED + 3)) count_primes &
	workers+=($!)
	for worker in "${workers[@]}"; do
		wait "$worker"
	done

	for _ in {1..120}; do
		[ "$(live_links)" != "$before" ] || break
		sleep 1
	done
	expect_equal "$before" "$(live_links)"
	summary transfers
	summary regions
}

exec 3>&1
tap_run mixed_load_with_kills_loses_and_leaks_nothing
