// SPDX-License-Identifier: GPL-2.0
/*
 * If rxe has to resend twice in a row, it may give all later packets numbers that are one too high.
 * The peer then takes one packet twice: as a repeated message, an empty one, or a longer one. So a
 * sender on rxe numbers whatever uses a receive, and the receiver fails the link at a wrong number.
 * The next link then brings exactly what the receiver lacks.
 *
 * The number travels as immediate data. A header would not do, because its buffer may hold a later
 * message by the time that rxe resends it.
 */
#include <linux/bitfield.h>

#include "link/serial.h"
#include "link/wire.h"

static u8 next_after(u8 serial)
{
	return serial == RR_WIRE_SERIALS ? 1 : serial + 1;
}

/**
 * rr_serial_give() - number a request that is about to be posted, if it uses a receive
 * @serials: of its queue pair
 * @wr: the request
 *
 * Context: The caller holds the link's lock.
 */
void rr_serial_give(struct rr_serials *serials, struct ib_send_wr *wr)
{
	if (wr->opcode == IB_WR_SEND) {
		u32 length = 0;

		for (int i = 0; i < wr->num_sge; i++)
			length += wr->sg_list[i].length;
		wr->opcode = IB_WR_SEND_WITH_IMM;
		wr->ex.imm_data = cpu_to_be32(length);
	} else if (wr->opcode != IB_WR_RDMA_WRITE_WITH_IMM) {
		return;
	}
	serials->sent = next_after(serials->sent);
	wr->ex.imm_data |= cpu_to_be32(FIELD_PREP(RR_WIRE_SERIAL, serials->sent));
}

/**
 * rr_serial_take() - check the number of what has arrived, and take it out of the immediate data
 * @serials: of the queue pair
 * @wc: the successful completion of a receive, which has immediate data
 *
 * The first number may be any, since the two ends finish the handshake at different messages.
 *
 * Context: The caller holds the poll lock of the queue pair.
 * Return: false if the sender has not posted this.
 */
bool rr_serial_take(struct rr_serials *serials, struct ib_wc *wc)
{
	u8 serial = FIELD_GET(RR_WIRE_SERIAL, be32_to_cpu(wc->ex.imm_data));
	u8 last = serials->received;

	wc->ex.imm_data &= ~cpu_to_be32(RR_WIRE_SERIAL);
	serials->received = serial;
	if (!serial)
		return true;
	if (wc->opcode == IB_WC_RECV && be32_to_cpu(wc->ex.imm_data) != wc->byte_len)
		return false;
	return !last || serial == next_after(last);
}
