// SPDX-License-Identifier: GPL-2.0
/* A channel's facts, for its own process and for "rdmaring stat". */
#include "channel/channel.h"

/* Clears the answer, and fills in what listeners and channels have in common. */
void rr_query_begin(struct rdmaring_query *query, u64 id, const struct rr_geometry *geometry,
		    int error)
{
	*query = (struct rdmaring_query){
		.size = query->size,
		.why = query->why,
		.id = id,
		.error = -error,
		.protocol = geometry->protocol ? geometry->protocol->id : 0,
		.ring_size = geometry->ring_size,
		.max_message = geometry->ring_size / 2,
		.alignment = geometry->alignment,
		.packet_size = geometry->packet_size,
		.window = geometry->packet_size ? geometry->ring_size / geometry->packet_size : 0,
	};
}

void rr_describe_begin(struct rdmaring_object *description, u32 kind,
		       const struct rdmaring_query *query)
{
	description->kind = kind;
	description->flags = query->flags;
	description->state = query->state;
	description->error = query->error;
	description->local = query->local;
	description->peer = query->peer;
}

static void query_channel(struct rr_channel *channel, struct rdmaring_query *query)
{
	struct sockaddr_storage local, peer;

	spin_lock_bh(&channel->lock);
	rr_query_begin(query, channel->object.id, &channel->geometry, channel->error);
	if (channel->stopped || channel->error)
		query->state = RDMARING_STATE_CLOSED;
	else if (channel->phase == RR_PHASE_OPEN)
		query->state = RDMARING_STATE_CONNECTED;
	else
		query->state = RDMARING_STATE_CONNECTING;
	query->flags = (channel->send.error ? RDMARING_QUERY_SEND_ENDED : 0) |
		       (channel->receive.end ? RDMARING_QUERY_RECEIVE_ENDED : 0) |
		       (channel->authenticated ? RDMARING_QUERY_AUTHENTICATED : 0);
	spin_unlock_bh(&channel->lock);

	rr_link_addresses(channel->link, &local, &peer);
	rr_address_export(&query->local, &local);
	rr_address_export(&query->peer, &peer);
}

long rr_query_ioctl(struct rr_call *call)
{
	struct rdmaring_query *query = call->argument;

	query_channel(call->object, query);
	rr_channel_explain(call->object, -query->error, &call->why);
	return 0;
}

void rr_channel_describe(struct rr_object *object, struct rdmaring_object *description)
{
	struct rr_channel *channel = container_of(object, struct rr_channel, object);
	struct rdmaring_channel_stat *stat = &description->channel;
	const struct rr_receiver *receive = &channel->receive;
	const struct rr_sender *send = &channel->send;
	struct rdmaring_query query = {};

	query_channel(channel, &query);
	rr_describe_begin(description, RDMARING_KIND_CHANNEL, &query);
	stat->protocol = query.protocol;
	stat->ring_size = query.ring_size;
	rr_link_describe(channel->link, &stat->link);

	spin_lock_bh(&channel->lock);
	if (READ_ONCE(channel->lingering))
		description->flags |= RDMARING_OBJECT_LINGERING;
	if (channel->phase == RR_PHASE_OPEN) {
		/* The process's own positions are newer than ours, and only shown. */
		u64 committed = READ_ONCE(channel->control->committed);
		u64 released = READ_ONCE(channel->control->released);

		stat->send_fill = clamp_t(s64, committed - send->acknowledged, 0, stat->ring_size);
		stat->receive_fill = clamp_t(s64, receive->arrived - released, 0, stat->ring_size);
	}
	stat->bytes_sent = send->posted;
	stat->bytes_received = receive->arrived;
	stat->doorbells = send->doorbells;
	stat->stalls = READ_ONCE(send->stalls);
	spin_unlock_bh(&channel->lock);
}
