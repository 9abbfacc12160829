#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The hash table between two machines.
# shellcheck source=selftests/common/tap.sh
. "$(dirname "$0")/../common/tap.sh"

two_machines_count_words_into_one_table() {
	[ -n "${RDMARING_TEST_PEER-}" ] || skip "needs two guests"
	local rank=$((RDMARING_TEST_NODE - 1)) hosts=("$RDMARING_TEST_ADDR" "$RDMARING_TEST_PEER")
	local count=(--size 4M -- "$BUILD/examples/wordcount" "$TOP/LICENSES/MIT" "$TOP/LICENSES/MIT")

	rdmaring dsm run --leader "${hosts[rank]}:7400" --rank "$rank" --nodes 2 "${count[@]}" |
		sort >got
	: >wanted
	[ "$rank" = 1 ] || rdmaring dsm run "${count[@]}" | sort | tee wanted | grep -x '2 sublicense'
	diff wanted got
}

tap_run two_machines_count_words_into_one_table
