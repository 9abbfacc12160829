#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The ABI may grow, but what the baseline in this folder records must stay.
# shellcheck source=selftests/common/tap.sh
. "$(dirname "$0")/../common/tap.sh"

library_keeps_its_calls() {
	"$HERE/describe" .
	abidiff --no-added-syms "$HERE/library.abi" library.abi ||
		fail "if this change is compatible, record it with 'make abi-baseline'"
}

headers_keep_their_constants_and_fields() {
	"$HERE/describe" .
	test -s "$HERE/headers.txt"
	expect_equal '' "$(LC_ALL=C comm -23 "$HERE/headers.txt" headers.txt)"
}

tap_run library_keeps_its_calls headers_keep_their_constants_and_fields
