// SPDX-License-Identifier: GPL-2.0
/*
 * Messages and their credits. A credit stands for a posted receive, so the peer
 * is never told "receiver not ready". Credits return on any message, or in one of
 * their own once half of a class is owed.
 */
#include <linux/uio.h>

#include "link/internal.h"

static_assert(RR_MAX_CLASSES == RR_WIRE_CONTROL_CLASS);
static_assert(RR_MAX_HEADER + sizeof(struct rr_wire_header) == RR_WIRE_HEAD_SIZE);
static_assert(RR_MAX_CREDITS < 1U << (32 - RR_WIRE_VALUE_BITS));
static_assert(sizeof(struct rr_wire_hello) <= RR_MAX_HEADER);
static_assert(sizeof(struct rr_wire_goodbye) <= RR_MAX_HEADER);

/* Returns how many messages can be in flight in one direction. */
unsigned int rr_messages_init(struct rr_link *link)
{
	unsigned int i, count = 0;

	for (i = 0; i < RR_WIRE_CLASSES; i++) {
		struct rr_class *class = &link->classes[i];

		class->window = i == RR_WIRE_CONTROL_CLASS ? RR_WIRE_CONTROL_CREDITS :
							     link->service->credits[i];
		class->credits = class->window;
		class->first_buffer = count;
		count += class->window;
	}
	return count;
}

static int post_receive(struct rr_link *link, struct rr_buffer *buffer)
{
	struct ib_sge segments[2];
	struct ib_recv_wr wr = {
		.wr_id = rr_wr_id(RR_WORK_MESSAGE, buffer - link->receives.buffer),
		.sg_list = segments,
		.num_sge = 1,
	};

	if (link->life >= RR_LIFE_ENDING)
		return -EPIPE;
	segments[0] =
		rr_dma_for_device(link->pd, &buffer->head, RR_WIRE_HEAD_SIZE, DMA_FROM_DEVICE);
	if (link->service->pages)
		segments[wr.num_sge++] =
			rr_dma_for_device(link->pd, &buffer->data, PAGE_SIZE, DMA_FROM_DEVICE);
	return rr_queue_post_receive(&link->main, &wr);
}

int rr_messages_start(struct rr_link *link, unsigned int count)
{
	unsigned int i;
	int error;

	/* Bidirectional, because the CPU zero-extends a received body. */
	error = rr_buffers_create(link, &link->receives, count, DMA_BIDIRECTIONAL);
	if (!error)
		error = rr_buffers_create(link, &link->sends, count, DMA_TO_DEVICE);
	spin_lock_bh(&link->lock);
	for (i = 0; !error && i < count; i++)
		error = post_receive(link, &link->receives.buffer[i]);
	spin_unlock_bh(&link->lock);
	return error;
}

/* Takes the credits that a message is about to return. */
u8 rr_class_repay(struct rr_class *class)
{
	u8 owed = class->owed;

	class->taken -= owed;
	class->owed = 0;
	return owed;
}

/* The caller has checked for a credit and a slot. */
int rr_message_post(struct rr_link *link, enum rr_wire_type type, unsigned int class_index,
		    const struct kvec *body, const struct kvec *data, enum rr_work work)
{
	struct rr_class *class = &link->classes[class_index];
	struct rr_buffer *buffer = &link->sends.buffer[class->first_buffer + class->next_buffer];
	struct rr_wire_header *header = rr_dma_for_cpu(link->pd->device, &buffer->head);
	u32 length = data ? RR_WIRE_HEAD_SIZE : sizeof(*header) + body->iov_len;
	struct ib_sge segments[2];
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .sg_list = segments, .num_sge = 1 };
	unsigned int i;

	lockdep_assert_held(&link->lock);
	rr_class_spend(class);
	*header = (struct rr_wire_header){ .type = type,
					   .class = class_index,
					   .length = body->iov_len };
	for (i = 0; i < RR_WIRE_CLASSES; i++)
		header->credits[i] = rr_class_repay(&link->classes[i]);
	if (body->iov_len)
		memcpy(header + 1, body->iov_base, body->iov_len);

	if (!data && length <= link->main.max_inline) {
		segments[0] = (struct ib_sge){ (uintptr_t)header, length };
		wr.send_flags = IB_SEND_INLINE;
	} else {
		segments[0] = rr_dma_for_device(link->pd, &buffer->head, length, DMA_TO_DEVICE);
	}
	if (data) {
		memcpy(rr_dma_for_cpu(link->pd->device, &buffer->data), data->iov_base,
		       data->iov_len);
		segments[wr.num_sge++] =
			rr_dma_for_device(link->pd, &buffer->data, data->iov_len, DMA_TO_DEVICE);
	}
	return rr_queue_post(&link->main, &wr, work);
}

/* Returns how many messages of @class the owner may send now, at least one, or an error. */
int rr_class_credits(struct rr_link *link, unsigned int class)
{
	lockdep_assert_held(&link->lock);
	if (link->classes[class].credits)
		return link->classes[class].credits;
	link->starved = true;
	return -EAGAIN;
}

int rr_link_send(struct rr_link *link, unsigned int class, const void *header,
		 unsigned int header_length, const void *data, unsigned int data_length)
{
	const struct kvec body = { (void *)header, header_length };
	const struct kvec page = { (void *)data, data_length };
	int result;

	if (WARN_ON_ONCE(class >= RR_MAX_CLASSES || header_length > RR_MAX_HEADER ||
			 data_length > (link->service->pages ? PAGE_SIZE : 0)))
		return -EINVAL;
	spin_lock_bh(&link->lock);
	result = rr_queue_service_room(&link->main, 1);
	if (result > 0)
		result = rr_class_credits(link, class);
	if (result > 0)
		result = rr_message_post(link, RR_WIRE_SERVICE, class, &body,
					 data_length ? &page : NULL, RR_WORK_PLAIN);
	spin_unlock_bh(&link->lock);
	return result;
}

int rr_control_send(struct rr_link *link, enum rr_wire_type type, const void *body, size_t length)
{
	const struct rr_class *class = &link->classes[RR_WIRE_CONTROL_CLASS];
	const struct kvec vector = { (void *)body, length };

	if (link->life >= RR_LIFE_ENDING)
		return -EPIPE;
	/* The last credit goes only with one for the peer, so both sides never run dry. */
	if (class->credits <= (class->owed ? 0 : 1) || !rr_queue_room(&link->main))
		return -EAGAIN;
	return rr_message_post(link, type, RR_WIRE_CONTROL_CLASS, &vector, NULL, RR_WORK_PLAIN);
}

static bool credit_is_due(const struct rr_link *link)
{
	unsigned int i;

	for (i = 0; i < RR_WIRE_CLASSES; i++)
		if (link->classes[i].owed && link->classes[i].owed * 2 >= link->classes[i].window)
			return true;
	return false;
}

static noinline void send_goodbye(struct rr_link *link)
{
	struct rr_wire_goodbye goodbye;

	rr_goodbye_encode(link, &goodbye);
	if (!rr_control_send(link, RR_WIRE_GOODBYE, &goodbye, sizeof(goodbye)))
		link->goodbye_due = false;
}

/* Sends the link's own messages that are due. Runs again when a credit or slot returns. */
void rr_control_flush(struct rr_link *link)
{
	struct rr_heartbeat *heartbeat = &link->heartbeat;

	lockdep_assert_held(&link->lock);
	if (link->goodbye_due)
		send_goodbye(link);
	if (heartbeat->pong_due && !rr_control_send(link, RR_WIRE_PONG, NULL, 0))
		heartbeat->pong_due = false;
	if (heartbeat->ping_due && !rr_control_send(link, RR_WIRE_PING, NULL, 0))
		heartbeat->ping_due = false;
	if (credit_is_due(link))
		rr_control_send(link, RR_WIRE_CREDIT, NULL, 0);
}

static void recycle(struct rr_link *link, struct rr_buffer *buffer)
{
	lockdep_assert_held(&link->lock);
	if (post_receive(link, buffer))
		return;
	link->classes[buffer->message.class].owed++;
	rr_control_flush(link);
}

void rr_link_release(struct rr_link *link, struct rr_message *message)
{
	spin_lock_bh(&link->lock);
	recycle(link, container_of(message, struct rr_buffer, message));
	spin_unlock_bh(&link->lock);
}

/* Each of these returns what the peer did wrong, or NULL. */

static const char *settle_credits(struct rr_link *link, const struct rr_wire_header *header)
{
	struct rr_class *class;
	unsigned int i;

	for (i = 0; i < RR_WIRE_CLASSES; i++) {
		class = &link->classes[i];
		if (header->credits[i] > class->window - class->credits)
			return "more credit than was spent";
		class->credits += header->credits[i];
	}
	class = &link->classes[header->class];
	if (class->taken == class->window)
		return "a message without credit";
	class->taken++;
	return NULL;
}

static const char *parse_send(struct rr_buffer *buffer, u32 bytes, struct rr_wire_header *header)
{
	struct rr_message *message = &buffer->message;
	void *body = buffer->head.memory + sizeof(*header);
	bool control;

	if (bytes < sizeof(*header))
		return "a truncated message";
	memcpy(header, buffer->head.memory, sizeof(*header));
	if (sizeof(*header) + header->length > min_t(u32, bytes, RR_WIRE_HEAD_SIZE))
		return "a truncated message";
	control = header->type != RR_WIRE_SERVICE && header->type != RR_WIRE_WRITTEN;
	if (header->class >= RR_WIRE_CLASSES || control != (header->class == RR_WIRE_CONTROL_CLASS))
		return "a message in the wrong class";
	memset(body + header->length, 0, RR_MAX_HEADER - header->length);
	message->header = body;
	message->header_length = header->length;
	message->data = buffer->data.memory;
	message->data_length = bytes > RR_WIRE_HEAD_SIZE ? bytes - RR_WIRE_HEAD_SIZE : 0;
	return NULL;
}

static const char *check_turn(const struct rr_link *link, enum rr_wire_type type)
{
	bool needs_ready = type == RR_WIRE_SERVICE || type == RR_WIRE_WRITTEN ||
			   type == RR_WIRE_PING || type == RR_WIRE_PONG;

	if (needs_ready && link->stage != RR_STAGE_READY)
		return "traffic before the handshake's end";
	if (type == RR_WIRE_WRITTEN && !link->ops->written)
		return "a write where there is no ring";
	return NULL;
}

static void control_received(struct rr_link *link, enum rr_wire_type type, const void *body)
{
	switch (type) {
	case RR_WIRE_CREDIT:
		break;
	case RR_WIRE_PING:
		link->heartbeat.pong_due = true;
		break;
	case RR_WIRE_PONG:
		rr_heartbeat_pong_received(link);
		break;
	case RR_WIRE_GOODBYE:
		rr_goodbye_received(link, body);
		break;
	default:
		rr_handshake_received(link, type, body);
	}
}

/* Runs under the poll lock, with bottom halves off. */
void rr_message_received(struct rr_link *link, u32 index, const struct ib_wc *wc)
{
	struct rr_buffer *buffer = &link->receives.buffer[index];
	struct rr_wire_header header = { .type = RR_WIRE_WRITTEN };
	u32 written_length = wc->byte_len, written_value = 0;
	bool established, writable;
	const char *wrong = NULL;

	rr_dma_for_cpu(link->pd->device, &buffer->head);
	if (link->service->pages)
		rr_dma_for_cpu(link->pd->device, &buffer->data);
	if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM) {
		u32 immediate = be32_to_cpu(wc->ex.imm_data);

		header.credits[0] = immediate >> RR_WIRE_VALUE_BITS;
		written_value = immediate & GENMASK(RR_WIRE_VALUE_BITS - 1, 0);
	} else {
		wrong = parse_send(buffer, wc->byte_len, &header);
		if (!wrong && header.type == RR_WIRE_WRITTEN) {
			const struct rr_wire_written *written = buffer->message.header;

			written_length = le32_to_cpu(written->length);
			written_value = le32_to_cpu(written->value);
		}
	}

	spin_lock(&link->lock);
	wrong = wrong ?: check_turn(link, header.type) ?: settle_credits(link, &header);
	if (wrong)
		rr_link_violation(link, wrong);
	/* What had arrived before any other failure is still delivered. */
	if (wrong || link->error == -EPROTO) {
		spin_unlock(&link->lock);
		return;
	}
	link->heartbeat.last_heard = jiffies;
	buffer->message.class = header.class;
	if (header.class == RR_WIRE_CONTROL_CLASS)
		control_received(link, header.type, buffer->message.header);
	if (header.type != RR_WIRE_SERVICE)
		recycle(link, buffer);
	else if (header.credits[RR_WIRE_CONTROL_CLASS])
		rr_control_flush(link);
	established = header.type == RR_WIRE_READY && link->stage == RR_STAGE_READY &&
		      link->life == RR_LIFE_ALIVE;
	writable = rr_link_take_starved(link);
	spin_unlock(&link->lock);

	if (established && link->ops->established)
		link->ops->established(link->owner);
	if (header.type == RR_WIRE_WRITTEN)
		link->ops->written(link->owner, written_length, written_value);
	if (header.type == RR_WIRE_SERVICE && !link->ops->received(link->owner, &buffer->message))
		rr_link_release(link, &buffer->message);
	if (writable)
		link->ops->writable(link->owner);
}
