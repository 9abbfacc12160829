#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# shellcheck disable=SC2317,SC2016 # tap_run calls the cases, and jq expands its own words
# rdmaring bench: what it runs and reports, not how fast.

# shellcheck source=selftests/cli/lib.sh
. "$(dirname "$0")/lib.sh"

# report_is FILTER: the filter must hold for the file "report"
report_is() {
	jq -e "$1" report >/dev/null || fail "line ${BASH_LINENO[0]}: not so of $(<report)"
}

default_table_has_the_three_measures() {
	local number=' +[0-9.]+'

	rdmaring bench --count 10 >report
	holds report "median us +p99 us +mean us.latency +write +copy +block +64 +10($number){3}"
	holds report "messages/s +MB/s.rate +write +copy +block +64 +10($number){2}"
	holds report "bandwidth +write +copy +block +65536 +10($number){2}$"
}

json_covers_every_protocol_and_mode() {
	rdmaring bench --json --protocol all --mode all --size 100 --count 20 latency rate >report
	report_is '.version == 1 and (.results | length == 18 and
		(map([.benchmark, .protocol, .mode]) | unique | length) == 18 and
		all(.size == 100 and .count == 20 and .wait == "block") and
		all(.[:9][]; 0 < .median_ns and .median_ns <= .p99_ns and .mean_ns > 0) and
		all(.[9:][]; .bytes_per_s / .messages_per_s | . > 99.9 and . < 100.1))'
}

sweep_grows_the_ring_to_fit() {
	rdmaring bench --json --local "$RDMARING_TEST_ADDR" --sweep --count 1 bandwidth >report
	report_is '[.results[].size] | .[0] == 8 and .[-1] == 1048576 and . == sort'
	expect_status 1 rdmaring bench --ring-size 4K --size 4K latency 2>errors >report
	[[ -s errors && ! -s report ]]
}

bursts_mixed_load_and_idle_channels() {
	rdmaring bench --json --protocol all --count 5 --burst 7 --channels 2,12 \
		burst mixed channels >report
	report_is '.results | map(.burst // empty) == [7, 7, 7] and
		map(.channels // empty) == [2, 12, 2, 12, 2, 12] and
		map(select(.benchmark == "mixed") | .bytes_per_s > 0) == [true, true, true] and
		all(.median_ns <= .p99_ns)'
}

spinning_needs_two_cpus() {
	fails_with 2 'needs two CPUs' taskset 1 rdmaring bench --spin
	[ "$(nproc)" -gt 1 ] || skip "one CPU"
	rdmaring bench --json --spin --protocol write,polled --count 10 latency >report
	report_is '[.results[].wait] == ["spin", "spin"]'
}

responder_refuses_a_stranger() {
	start_server rdmaring bench --listen "$ANY_PORT"
	expect_status 1 connect <<<'thirty-six bytes, just like a trial'
	server_exits 1 "not 'rdmaring bench --connect'"
}

tap_run default_table_has_the_three_measures json_covers_every_protocol_and_mode \
	sweep_grows_the_ring_to_fit bursts_mixed_load_and_idle_channels spinning_needs_two_cpus \
	responder_refuses_a_stranger
