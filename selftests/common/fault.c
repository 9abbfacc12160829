// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"
#include "fault.h"
#include "machine.h"

#define FAIL_NTH "/proc/thread-self/fail-nth"

bool allow_faults(void)
{
	if (access(FAIL_NTH, F_OK))
		return false;
	shell("for file in /sys/kernel/debug/fail*/verbose; do echo 0 >$file; done");
	write_text("/sys/kernel/debug/failslab/ignore-gfp-wait", "N");
	write_text("/sys/kernel/debug/fail_page_alloc/ignore-gfp-wait", "N");
	write_text("/sys/kernel/debug/fail_page_alloc/ignore-gfp-highmem", "N");
	write_text("/sys/kernel/debug/fail_page_alloc/min-order", "0");
	return true;
}

void arm(struct attempt *attempt)
{
	char text[16];

	CHECK_OK(pwrite(attempt->fail_nth, text, sprintf(text, "%u", attempt->nth), 0));
}

long disarm(struct attempt *attempt, long result)
{
	int error = errno;
	char left[16] = "";

	/* If the call did not use up the fault, this read may. */
	attempt->injected = pread(attempt->fail_nth, left, sizeof(left) - 1, 0) > 0 && !atoi(left);
	EVENTUALLY(pwrite(attempt->fail_nth, "0", 1, 0) == 1);
	errno = error;
	if (result < 0) {
		CHECK(attempt->injected);
		/* siw's sockets report a failed allocation in their own ways. */
		CHECK(errno == ENOMEM || errno == EFAULT ||
		      (on_siw() && (errno == ENFILE || errno == EADDRINUSE)));
		CHECK_WHY("");
	}
	return result;
}

unsigned int fail_each_point(fault_step step, int number, const void *options)
{
	struct attempt attempt = { options, CHECK_OK(open(FAIL_NTH, O_RDWR)) };

	do {
		set_context("step %d, fault %u", number, ++attempt.nth);
		step(&attempt);
	} while (attempt.injected);
	close(attempt.fail_nth);
	printf("# step %d has %u points of failure\n", number, attempt.nth - 1);
	return attempt.nth - 1;
}

static void set_knob(const char *kind, const char *knob, unsigned long long value)
{
	char path[96], text[24];

	sprintf(path, "/sys/kernel/debug/%s/%s", kind, knob);
	sprintf(text, "%llu", value);
	write_text(path, text);
}

static unsigned long long get_knob(const char *kind, const char *knob)
{
	return number_after(read_text("/sys/kernel/debug/%s/%s", kind, knob), "");
}

/* Whatever has the module on its stack, but not a system call. */
static void aim_at_background(const char *kind)
{
	const char *text = shell("cat /sys/module/rdmaring/sections/.text");
	unsigned long long start = strtoull(text, NULL, 16);
	const char *symbols = shell("grep -m1 -A1 ' do_syscall_64$' /proc/kallsyms");

	set_knob(kind, "require-start", start);
	set_knob(kind, "require-end",
		 start + number_after(read_text("/sys/module/rdmaring/coresize"), ""));
	set_knob(kind, "reject-start", strtoull(symbols, NULL, 16));
	set_knob(kind, "reject-end", strtoull(strchr(symbols, '\n'), NULL, 16));
}

static void aim_anywhere(const char *kind)
{
	set_knob(kind, "require-start", 0);
	set_knob(kind, "require-end", ULONG_MAX);
	set_knob(kind, "reject-start", 0);
	set_knob(kind, "reject-end", 0);
}

/* Returns whether the fault came. */
static bool play(const char *kind, fault_scene scene, unsigned int *failures)
{
	bool worked, injected;

	set_knob(kind, "probability", 100);
	worked = scene();
	set_knob(kind, "probability", 0);
	injected = !get_knob(kind, "times");
	CHECK(worked || injected);
	*failures += !worked;
	return injected;
}

/*
 * The kernel fails an allocation when its count of them reaches the interval. That count
 * cannot be read or reset, so each sweep leaves it equal to the interval.
 */
static void sweep(const char *kind, fault_scene scene, unsigned int *failures)
{
	unsigned long long count = get_knob(kind, "interval");
	unsigned int nth = 0;

	aim_at_background(kind);
	do {
		set_context("%s %u", kind, ++nth);
		count = count == 1 ? nth : count + nth;
		set_knob(kind, "interval", count);
		set_knob(kind, "times", 1);
	} while (play(kind, scene, failures));
	while (nth > 1 && !play(kind, scene, failures))
		;
	aim_anywhere(kind);
	printf("# %s has %u points of failure in the background\n", kind, nth - 1);
}

unsigned int fail_each_background_point(fault_scene scene)
{
	unsigned int failures = 0;

	sweep("failslab", scene, &failures);
	sweep("fail_page_alloc", scene, &failures);
	return failures;
}
