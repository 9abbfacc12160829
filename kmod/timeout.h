/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RR_TIMEOUT_H
#define RR_TIMEOUT_H

#include <linux/jiffies.h>
#include <linux/sched.h>

/* A timeout of the ABI, where -1 is none, for schedule_timeout(). It never ends early. */
static inline long rr_timeout_jiffies(int timeout_ms)
{
	if (timeout_ms < 0)
		return MAX_SCHEDULE_TIMEOUT;
	/* Part of the current jiffy has gone already. */
	return timeout_ms ? msecs_to_jiffies(timeout_ms) + 1 : 0;
}

#endif /* RR_TIMEOUT_H */
