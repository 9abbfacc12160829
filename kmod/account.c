// SPDX-License-Identifier: GPL-2.0
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>

#include "account.h"

static unsigned long kib(unsigned long pages)
{
	return pages << (PAGE_SHIFT - 10);
}

void rr_account_init(struct rr_account *account)
{
	*account = (struct rr_account){
		.user = get_current_user(),
		.memcg = get_mem_cgroup_from_mm(current->mm),
		.limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT,
		.exempt = ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK),
	};
}

void rr_account_copy(struct rr_account *account, const struct rr_account *from)
{
	*account = (struct rr_account){
		.user = get_uid(from->user),
		.memcg = from->memcg,
		.limit = from->limit,
		.exempt = from->exempt,
	};
#ifdef CONFIG_MEMCG
	if (account->memcg)
		css_get(&account->memcg->css);
#endif
}

void rr_account_destroy(struct rr_account *account)
{
	if (!account->user)
		return;
	rr_account_refund(account, account->pages);
	mem_cgroup_put(account->memcg);
	free_uid(account->user);
	*account = (struct rr_account){};
}

int rr_account_charge(struct rr_account *account, unsigned long pages, const char *what,
		      struct rr_why *why)
{
	atomic_long_t *locked = &account->user->locked_vm;
	long used = atomic_long_read(locked);

	if (!account->exempt) {
		do {
			if (pages > account->limit || used > account->limit - pages)
				goto refuse;
		} while (!atomic_long_try_cmpxchg(locked, &used, used + pages));
	}
	account->pages += pages;
	return 0;

refuse:
	return rr_why_set(
		why, -ENOMEM,
		"locked-memory limit is %lu KiB, %s needs %lu KiB and %lu KiB are in use; raise it with ulimit -l",
		kib(account->limit), what, kib(pages), kib(used));
}

void rr_account_force(struct rr_account *account, unsigned long pages)
{
	account->pages += pages;
	if (!account->exempt)
		atomic_long_add(pages, &account->user->locked_vm);
}

void rr_account_refund(struct rr_account *account, unsigned long pages)
{
	if (WARN_ON_ONCE(pages > account->pages))
		return;
	account->pages -= pages;
	if (!account->exempt)
		atomic_long_sub(pages, &account->user->locked_vm);
}

struct mem_cgroup *rr_account_enter(const struct rr_account *account)
{
	return set_active_memcg(account->memcg);
}

void rr_account_leave(struct mem_cgroup *previous)
{
	set_active_memcg(previous);
}
