/* SPDX-License-Identifier: GPL-2.0 */
/* Assertions for the checked build (CHECKED=1), of rules that rxe does not enforce. */
#ifndef RR_CHECK_H
#define RR_CHECK_H

#include <linux/bug.h>

#ifdef RDMARING_CHECKED
#define rr_check(condition) WARN_ON_ONCE(!(condition))
#else
#define rr_check(condition) BUILD_BUG_ON_INVALID(condition)
#endif

#endif /* RR_CHECK_H */
