// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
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
		CHECK(errno == ENOMEM || errno == EFAULT || errno == ENFILE || errno == EADDRINUSE);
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
