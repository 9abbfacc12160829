#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The tools of threads work across ranks when they lie in a region.
# shellcheck source=selftests/cli/lib.sh
. "$(dirname "$0")/../cli/lib.sh"

readonly PROGRAMS=$BUILD/selftests/threads
readonly PTHREADS=$PROGRAMS/helpers/pthreads

# The guests start without ASLR, which would hide a pointer that only one process can follow.
[ -z "${RDMARING_TEST_GUEST-}" ] || echo 2 >/proc/sys/kernel/randomize_va_space

# on NODES [OPTION...] -- PROGRAM...
on() {
	timeout "$PATIENCE" rdmaring dsm run --size 16M --nodes "$@"
}

# check CASE
check() {
	on 3 -- "$PTHREADS" "$1"
}

a_mutex_excludes_threads_and_ranks() { check mutex; }
mutexes_can_be_recursive_checked_and_timed() { check mutex_types; }
a_robust_mutex_outlives_its_process_or_thread() { check robust_mutex; }
readers_share_and_writers_exclude() { check rwlock; }
a_condition_is_signalled_timed_and_cancelled() { check cond; }
a_barrier_releases_together_and_once_runs_once() { check barrier_and_once; }
a_semaphore_passes_a_token() { check semaphore; }
the_threads_of_c11_work_too() { check c11; }
the_objects_may_lie_in_an_array() { check in_an_array; }

a_dead_holder_of_a_plain_mutex_is_reported() {
	expect_status 134 check dead_holder 2>errors
	expect_match "died while it held the lock at 0x.*robust" "$(<errors)"
}

so_is_a_mutex_that_was_lost_with_its_machine() {
	expect_status 134 check lost_machine 2>errors
	expect_match "the lock at 0x.* was lost with its machine" "$(<errors)"
}

a_process_that_has_left_holds_no_lock() {
	on 1 -- "$PTHREADS" rejoin
}

a_constructor_may_wait_for_a_thread() {
	PLUGIN=$PROGRAMS/plugin.so on 1 -- "$PTHREADS" plugin
}

a_program_that_joins_by_itself_links_the_library() {
	"$PROGRAMS/linked" cond 0 "$RDMARING_TEST_ADDR:7410" &
	"$PROGRAMS/linked" cond 1 "$RDMARING_TEST_ADDR:7410"
	wait $!
}

a_flag_leaves_the_library_out_and_other_preloads_stay() {
	expect_status 1 on 1 --no-preload -- printenv LD_PRELOAD
	expect_match 'libm.so.6' "$(LD_PRELOAD=libm.so.6 on 1 -- printenv LD_PRELOAD)"
}

the_locks_and_atomics_of_cxx_work() {
	on 3 -- "$PROGRAMS/cxx/plain"
}

pointers_to_code_need_the_same_addresses() {
	needs_guest
	expect_status 139 on 2 -- "$PROGRAMS/cxx/plain" code
	on 2 --same-addresses -- "$PROGRAMS/cxx/plain" code
}

# with_sanitizer NAME
with_sanitizer() {
	[ -x "$PROGRAMS/cxx/$1" ] || skip "the sanitizer is not installed"
	on 2 --same-addresses -- "$PROGRAMS/cxx/$1"
}

they_work_with_the_address_sanitizer() { with_sanitizer address; }
they_work_with_the_thread_sanitizer() { with_sanitizer thread; }

the_example_counts_every_item() {
	expect_match "^3 ranks took 60 jobs, whose squares add up to 73810$" \
		"$(on 3 -- "$BUILD/examples/job_queue" 60)"
}

tap_run a_mutex_excludes_threads_and_ranks mutexes_can_be_recursive_checked_and_timed \
	a_robust_mutex_outlives_its_process_or_thread readers_share_and_writers_exclude \
	a_condition_is_signalled_timed_and_cancelled a_barrier_releases_together_and_once_runs_once \
	a_semaphore_passes_a_token the_threads_of_c11_work_too the_objects_may_lie_in_an_array \
	a_dead_holder_of_a_plain_mutex_is_reported a_program_that_joins_by_itself_links_the_library \
	so_is_a_mutex_that_was_lost_with_its_machine a_constructor_may_wait_for_a_thread \
	a_flag_leaves_the_library_out_and_other_preloads_stay the_locks_and_atomics_of_cxx_work \
	pointers_to_code_need_the_same_addresses they_work_with_the_address_sanitizer \
	they_work_with_the_thread_sanitizer the_example_counts_every_item \
	a_process_that_has_left_holds_no_lock
