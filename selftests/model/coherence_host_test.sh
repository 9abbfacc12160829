#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Searches every state of coherence.pml, and shows that the search fails without each rule.
# RDMARING_TEST_LOST_LINKS=2 loses both links, in about four times as long.
# shellcheck source=selftests/common/tap.sh
. "$(dirname "$0")/../common/tap.sh"

readonly MODEL=$HERE/coherence.pml

# search OPTIMIZATION HASH_BITS [DEFINITION...]: prints the verifier's report
search() {
	spin "${@:3}" -a "$MODEL" >&2 &&
		gcc "$1" -w -DSAFETY -DNOREDUCE -DMEMLIM=2048 -o pan pan.c &&
		./pan -n -m200000 -w"$2"
}

expect_correct() {
	local report

	report=$(search -O1 22 "$@")
	expect_match 'errors: 0' "$report"
	[[ ! $report =~ 'not completed'|'too small'|MEMLIM ]] || fail "cut short: $report"
	# A model that is stuck from the start would pass too.
	expect_match ' [0-9]{6,} states, stored' "$report"
}

expect_wrong_without() {
	local options=("-DWITHOUT=$1")

	[[ $1 != LOSS_* ]] || options+=(-DLOSS=1)
	expect_match 'assertion violated' "$(search -O0 20 "${options[@]}")"
}

the_protocol_is_coherent_and_free_of_deadlock() {
	expect_correct
}

it_stays_so_when_a_node_is_lost() {
	expect_correct "-DLOSS=${RDMARING_TEST_LOST_LINKS:-1}"
}

cases=(the_protocol_is_coherent_and_free_of_deadlock it_stays_so_when_a_node_is_lost)
while read -r rule; do
	eval "fails_without_${rule,,}() { expect_wrong_without $rule; }"
	cases+=("fails_without_${rule,,}")
done < <(sed -En '/^#define RECALL_WAITS/,/^$/s/^#define (\w+) .*/\1/p' "$MODEL")
tap_run "${cases[@]}"
