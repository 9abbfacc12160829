/* SPDX-License-Identifier: GPL-2.0 */
/* How RDMA drivers differ in ways that no device attribute shows. */
#ifndef RR_LINK_DRIVER_H
#define RR_LINK_DRIVER_H

#include <rdma/ib_verbs.h>

#include "why.h"

/**
 * struct rr_driver - what the source of a driver shows of it
 * @refusal: 0, or why no link may use it: RDMARING_PORT_NO_RC or RDMARING_PORT_UNSAFE
 * @max_inline: the largest inline request that is worth sending and goes out intact
 * @mr_page_size: the only size of pages that a registration may have, or 0 for the CPU's
 * @keeps_iova: a registration cannot be given an address of our own, which rules out rings
 * @lends_sources: TCP may still read the source of an unsignalled request after a later request
 *	has completed
 * @needs_nudges: a handshake can stall; see nudge.h
 * @repeats: it can send a packet twice under different numbers; see serial.c
 */
struct rr_driver {
	u32 refusal;
	u32 max_inline;
	u32 mr_page_size;
	bool keeps_iova;
	bool lends_sources;
	bool needs_nudges;
	bool repeats;
};

struct rr_driver rr_driver_of(const struct ib_device *device);
int rr_driver_check(const struct rr_driver *driver, const struct ib_device *device,
		    struct rr_why *why);

#endif /* RR_LINK_DRIVER_H */
