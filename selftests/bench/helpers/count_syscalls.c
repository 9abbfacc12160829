// SPDX-License-Identifier: GPL-2.0
/* Runs a command and prints how many system calls it and its children made, without slowing it. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "transport.h"

int main(int argc, char **argv)
{
	FILE *id = fopen("/sys/kernel/tracing/events/raw_syscalls/sys_enter/id", "r");
	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(event),
		.inherit = 1,
	};
	unsigned long long calls;
	int counter, status;

	if (argc < 2)
		errx(2, "usage: count_syscalls COMMAND...");
	CHECK(id && fscanf(id, "%llu", &event.config) == 1);
	counter = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	CHECK(counter >= 0);
	if (!fork()) {
		execvp(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	CHECK(wait(&status) > 0);
	CHECK(read(counter, &calls, sizeof(calls)) == sizeof(calls));
	printf("%llu\n", calls);
	return status != 0;
}
