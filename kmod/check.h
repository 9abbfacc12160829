/* SPDX-License-Identifier: GPL-2.0 */
/* For the checked build (CHECKED=1): assertions of rules that rxe does not enforce, and delays. */
#ifndef RR_CHECK_H
#define RR_CHECK_H

#include <linux/bug.h>
#include <linux/delay.h>
#include <linux/random.h>

#ifdef RDMARING_CHECKED
#define rr_check(condition) WARN_ON_ONCE(!(condition))
#else
#define rr_check(condition) BUILD_BUG_ON_INVALID(condition)
#endif

/**
 * rr_widen_race() - sometimes sleep in a rare window, which the tests would otherwise never hit
 *
 * Context: Process context. Only the checked build sleeps.
 */
static inline void rr_widen_race(void)
{
#ifdef RDMARING_CHECKED
	if (get_random_u32() % 2)
		usleep_range(1000, 2000);
#endif
}

#endif /* RR_CHECK_H */
