/* SPDX-License-Identifier: GPL-2.0 */
/* Serial numbers, which expose a message that rxe repeats. */
#ifndef RR_LINK_SERIAL_H
#define RR_LINK_SERIAL_H

#include <rdma/ib_verbs.h>

/**
 * struct rr_serials - the serial numbers of one queue pair
 * @sent: the last that was given out, or 0; under the link's lock
 * @received: the last that has arrived, or 0; under the poll lock
 */
struct rr_serials {
	u8 sent;
	u8 received;
};

void rr_serial_give(struct rr_serials *serials, struct ib_send_wr *wr);
bool rr_serial_take(struct rr_serials *serials, struct ib_wc *wc);

#endif /* RR_LINK_SERIAL_H */
