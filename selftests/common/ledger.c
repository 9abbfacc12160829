// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/capability.h>
#include <linux/kernel-page-flags.h>

#include <rdmaring.h>

#include "check.h"
#include "ledger.h"
#include "machine.h"
#include "tasks.h"

#define CGROUP "/sys/fs/cgroup/audited"
#define CHUNK 4096

static void pay_for_locked_memory(rlim_t limit)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];

	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ limit, RLIM_INFINITY }));
	CHECK_OK(syscall(SYS_capget, &header, sets));
	sets[0].effective &= ~(1U << CAP_IPC_LOCK);
	CHECK_OK(syscall(SYS_capset, &header, sets));
}

/* Those of processes and files are on the LRU lists, or on their way there and up to date. */
static long kernel_pages_of_cgroup(void)
{
	const uint64_t user = 1 << KPF_LRU | 1 << KPF_UPTODATE | 1 << KPF_ANON;
	int owners = CHECK_OK(open("/proc/kpagecgroup", O_RDONLY));
	int flags = CHECK_OK(open("/proc/kpageflags", O_RDONLY));
	uint64_t owner[CHUNK], bits;
	struct stat cgroup;
	long pages = 0;
	ssize_t size;

	CHECK_OK(stat(CGROUP, &cgroup));
	for (off_t at = 0; (size = CHECK_OK(read(owners, owner, sizeof(owner)))); at += size) {
		for (size_t i = 0; i < size / sizeof(bits); i++) {
			if (owner[i] != cgroup.st_ino)
				continue;
			CHECK_OK(pread(flags, &bits, sizeof(bits), at + i * sizeof(bits)));
			pages += !(bits & user);
		}
	}
	close(owners);
	close(flags);
	set_context("%ld pages left", pages);
	return pages;
}

/* A refusal tells what is still charged. */
static bool nothing_is_locked(void)
{
	int fds[2];

	CHECK_FAILS(rdmaring_pair(fds, NULL), ENOMEM);
	return strstr(rdmaring_last_error(), " 0 KiB are in use");
}

void run_and_audit(void (*body)(const void *argument), const void *argument)
{
	pid_t child;

	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	shell("rmdir " CGROUP " 2>/dev/null; mkdir " CGROUP);
	child = spawn();
	if (!child) {
		write_text(CGROUP "/cgroup.procs", "0");
		pay_for_locked_memory(1 << 30);
		body(argument);
		fflush(stdout);
		_exit(0);
	}
	reap(child);
	await_module_idle();
	EVENTUALLY(!kernel_pages_of_cgroup());
	pay_for_locked_memory(0);
	EVENTUALLY(nothing_is_locked());
}
