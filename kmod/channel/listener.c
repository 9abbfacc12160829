// SPDX-License-Identifier: GPL-2.0
/* The listening side: a queue of authenticated channels that have no rings yet. */
#include <linux/file.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "channel/channel.h"

struct rr_channel_listener {
	struct kref references; /* the file, and each channel that it has offered */
	struct rr_object object;
	struct rr_settings settings;
	struct rr_listener *port;
	u32 max_window;
	unsigned int backlog;
	int timeout_ms;
	wait_queue_head_t waiters;

	spinlock_t lock; /* for the rest; taken only in process context */
	struct list_head queue;
	unsigned int queued;
	u64 accepted;
	int error;
};

static void listener_free(struct kref *references)
{
	kfree(container_of(references, struct rr_channel_listener, references));
}

void rr_channel_listener_put(struct rr_channel_listener *listener)
{
	kref_put(&listener->references, listener_free);
}

/* Takes @channel, or with NULL the oldest, off the queue, together with the queue's reference. */
static struct rr_channel *take(struct rr_channel_listener *listener, struct rr_channel *channel)
{
	spin_lock(&listener->lock);
	if (!channel)
		channel = list_first_entry_or_null(&listener->queue, struct rr_channel, queue_node);
	else if (list_empty(&channel->queue_node))
		channel = NULL;
	if (channel) {
		list_del_init(&channel->queue_node);
		listener->queued--;
	}
	spin_unlock(&listener->lock);
	return channel;
}

/* The link of a channel has ended, perhaps before anyone accepted it. */
void rr_channel_dequeue(struct rr_channel *channel)
{
	if (channel->listener && take(channel->listener, channel))
		rr_channel_put(channel);
}

static int negotiate(const struct rr_channel_listener *listener, const struct rr_link *link,
		     const struct rr_wire_channel_request *request, struct rr_geometry *geometry,
		     struct rr_why *why)
{
	const struct rr_geometry *ceiling = &listener->settings.geometry;
	u32 least = max_t(u32, le32_to_cpu(request->min_ring_size), PAGE_SIZE);

	*geometry = (struct rr_geometry){
		.protocol = rr_protocol_find(le32_to_cpu(request->protocol)),
		.ring_size = min(le32_to_cpu(request->ring_size), ceiling->ring_size),
		.packet_size = le32_to_cpu(request->packet_size),
		.alignment = max(le32_to_cpu(request->alignment), ceiling->alignment),
	};
	if (!geometry->protocol)
		return rr_why_set(why, -EPROTONOSUPPORT, "the listener has no such protocol");
	if (ceiling->protocol && ceiling->protocol != geometry->protocol)
		return rr_why_set(why, -EPROTONOSUPPORT,
				  "the listener takes only the %s protocol, not %s",
				  ceiling->protocol->name, geometry->protocol->name);
	if (geometry->protocol->grant)
		geometry->protocol->grant(geometry, ceiling, rr_link_packets(link));
	if (geometry->ring_size < least || !rr_geometry_complete(geometry, link))
		return rr_why_set(
			why, -EINVAL,
			"a ring of %u bytes does not suit both sides' page sizes and alignments",
			geometry->ring_size);
	return 0;
}

static int offer(void *owner, struct rr_link *link, const void *parameters, struct rr_why *why)
{
	struct rr_channel_listener *listener = owner;
	struct rr_geometry geometry;
	struct rr_channel *channel;
	int error;

	error = negotiate(listener, link, parameters, &geometry, why);
	if (error)
		return error;
	/* Offers come one at a time, so the queue can only have shrunk by the end. */
	if (READ_ONCE(listener->queued) >= listener->backlog) {
		rr_count(refused_backlog, 1);
		return rr_why_set(why, -ECONNREFUSED, "the listener's backlog is full; try again");
	}
	channel = rr_channel_alloc(&geometry, &listener->settings);
	if (!channel)
		return rr_why_set(why, -ENOMEM, "the listener is out of memory");
	channel->phase = RR_PHASE_QUEUED;
	channel->accept_due = true;
	channel->send.seed = get_random_u64();
	channel->receive.seed = get_random_u64();
	kref_get(&listener->references);
	channel->listener = listener;
	channel->link = link;
	kref_get(&channel->references);
	rr_link_adopt(link, &rr_channel_link_ops, channel);

	spin_lock(&listener->lock);
	list_add_tail(&channel->queue_node, &listener->queue);
	listener->queued++;
	spin_unlock(&listener->lock);
	wake_up_interruptible_poll(&listener->waiters, EPOLLIN | EPOLLRDNORM);
	return 0;
}

static void device_lost(void *owner)
{
	struct rr_channel_listener *listener = owner;

	WRITE_ONCE(listener->error, -ENODEV);
	wake_up_interruptible_all(&listener->waiters);
}

static const struct rr_listener_ops port_ops = {
	.offer = offer,
	.lost = device_lost,
};

static int explain(const struct rr_channel_listener *listener, int error, struct rr_why *why)
{
	if (error == -ENODEV)
		rr_why_set(why, error, "the RDMA device of %pISpc was removed; listen again",
			   rr_listener_address(listener->port));
	return error;
}

static int check_queue(void *object, u64 unused)
{
	const struct rr_channel_listener *listener = object;

	return READ_ONCE(listener->error) ?: READ_ONCE(listener->queued) ? 0 : -EAGAIN;
}

static struct rr_channel *accept_one(struct rr_channel_listener *listener, long timeout,
				     struct rr_why *why)
{
	for (;;) {
		int error = rr_wait_for(&listener->waiters, EPOLLIN, check_queue, listener, 0,
					&timeout);
		struct rr_channel *channel;

		if (error)
			return ERR_PTR(explain(listener, error, why));
		channel = take(listener, NULL);
		if (!channel)
			continue;
		error = rr_channel_charge(channel, why) ?: rr_channel_open(channel, why);
		if (!error)
			return channel;
		if (error == -EINVAL || error == -EOPNOTSUPP)
			rr_link_leave(channel->link, error == -EINVAL ? -EINVAL : -EPROTONOSUPPORT,
				      "the listener cannot serve these settings: %s", why->text);
		else
			rr_link_leave(
				channel->link, -ENOMEM,
				"the listener cannot lock or register the memory for two rings of %u KiB",
				channel->geometry.ring_size / 1024);
		rr_channel_put(channel);
		/* A connector that has given up is no failure of the caller's. */
		if (error != -EPIPE)
			return ERR_PTR(error);
		why->text[0] = '\0';
	}
}

static long accept_ioctl(struct rr_call *call)
{
	const struct rdmaring_accept *accept = call->argument;
	struct rr_channel_listener *listener = call->object;
	long timeout = rr_timeout_jiffies(READ_ONCE(listener->timeout_ms));
	struct rr_channel *channel;
	struct file *file;
	int fd, error;

	if ((call->file->f_flags & O_NONBLOCK) || (accept->flags & RDMARING_ACCEPT_DONTWAIT))
		timeout = 0;
	/* These come first, so that running out of them loses no connection. */
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	file = rr_file_clone(call->file, accept->flags & RDMARING_ACCEPT_NONBLOCK ? O_NONBLOCK : 0);
	if (IS_ERR(file)) {
		error = PTR_ERR(file);
		goto put_fd;
	}
	channel = accept_one(listener, timeout, &call->why);
	if (IS_ERR(channel)) {
		error = PTR_ERR(channel);
		goto put_file;
	}
	if (accept->flags & RDMARING_ACCEPT_STRICT_END)
		channel->strict_end = true;
	spin_lock(&listener->lock);
	listener->accepted++;
	spin_unlock(&listener->lock);
	rr_object_show(&channel->object, rr_channel_describe);
	rr_file_set_role(file, &rr_channel_role, channel);
	fd_install(fd, file);
	return fd;

put_file:
	fput(file);
put_fd:
	put_unused_fd(fd);
	return error;
}

static void query(const struct rr_channel_listener *listener, struct rdmaring_query *answer)
{
	int error = READ_ONCE(listener->error);

	rr_query_begin(answer, listener->object.id, &listener->settings.geometry, error);
	answer->flags = listener->settings.link.key ? RDMARING_QUERY_AUTHENTICATED : 0;
	answer->state = error ? RDMARING_STATE_CLOSED : RDMARING_STATE_LISTENING;
	answer->window = listener->max_window;
	rr_address_export(&answer->local, rr_listener_address(listener->port));
}

static long query_ioctl(struct rr_call *call)
{
	struct rdmaring_query *answer = call->argument;

	query(call->object, answer);
	explain(call->object, -answer->error, &call->why);
	return 0;
}

static void describe(struct rr_object *object, struct rdmaring_object *description)
{
	struct rr_channel_listener *listener = container_of(object, typeof(*listener), object);
	struct rdmaring_query answer = {};

	query(listener, &answer);
	rr_describe_begin(description, RDMARING_KIND_LISTENER, &answer);
	spin_lock(&listener->lock);
	description->listener = (struct rdmaring_listener_stat){
		.protocol = answer.protocol,
		.ring_size = answer.ring_size,
		.queued = listener->queued,
		.backlog = listener->backlog,
		.accepted = listener->accepted,
	};
	spin_unlock(&listener->lock);
}

static long set_timeout_ioctl(struct rr_call *call)
{
	const struct rdmaring_timeout *timeout = call->argument;
	struct rr_channel_listener *listener = call->object;
	int error = rr_timeout_import(timeout, &call->why);

	if (!error)
		WRITE_ONCE(listener->timeout_ms, timeout->timeout_ms);
	return error;
}

static __poll_t listener_poll(void *object, struct file *file, poll_table *table)
{
	struct rr_channel_listener *listener = object;

	poll_wait(file, &listener->waiters, table);
	if (READ_ONCE(listener->error))
		return EPOLLIN | EPOLLRDNORM | EPOLLERR | EPOLLHUP;
	return READ_ONCE(listener->queued) ? EPOLLIN | EPOLLRDNORM : 0;
}

static void listener_release(void *object)
{
	struct rr_channel_listener *listener = object;
	struct rr_channel *channel;

	rr_object_hide(&listener->object);
	if (listener->port)
		rr_listener_destroy(listener->port);
	while ((channel = take(listener, NULL))) {
		rr_link_leave(channel->link, -ECONNREFUSED, "the listener has closed");
		rr_channel_put(channel);
	}
	rr_settings_destroy(&listener->settings);
	rr_channel_listener_put(listener);
}

static const struct rr_ioctl listener_ioctls[] = {
	RR_IOCTL(RDMARING_IOC_ACCEPT, struct rdmaring_accept, why,
		 RDMARING_ACCEPT_NONBLOCK | RDMARING_ACCEPT_STRICT_END | RDMARING_ACCEPT_DONTWAIT,
		 RR_IOCTL_WHY, accept_ioctl),
	RR_IOCTL(RDMARING_IOC_QUERY, struct rdmaring_query, window, 0, RR_IOCTL_WHY | RR_IOCTL_OUT,
		 query_ioctl),
	RR_IOCTL(RDMARING_IOC_SET_TIMEOUT, struct rdmaring_timeout, reserved, 0, RR_IOCTL_WHY,
		 set_timeout_ioctl),
	{},
};

static const struct rr_role listener_role = {
	.ioctls = listener_ioctls,
	.poll = listener_poll,
	.release = listener_release,
};

long rr_listen_ioctl(struct rr_call *call)
{
	const struct rdmaring_setup *setup = call->argument;
	struct rr_channel_listener *listener;
	const struct rr_protocol *protocol;
	struct rr_listener *port;
	int error;

	if (rr_address_is_set(&setup->source))
		return rr_why_set(&call->why, -EINVAL, "a listener has no source address");
	listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	if (!listener)
		return -ENOMEM;
	error = rr_settings_import(&listener->settings, setup, &call->why);
	if (error) {
		kfree(listener);
		return error;
	}
	kref_init(&listener->references);
	spin_lock_init(&listener->lock);
	init_waitqueue_head(&listener->waiters);
	INIT_LIST_HEAD(&listener->queue);
	listener->max_window = setup->window;
	listener->backlog = setup->backlog ?: RDMARING_DEFAULT_BACKLOG;
	listener->timeout_ms = -1;
	protocol = listener->settings.geometry.protocol;
	if (!protocol || protocol->has_packets)
		listener->settings.link.max_packets = setup->window ?: RDMARING_MAX_WINDOW;

	port = rr_listener_create(&listener->settings.link, &listener->settings.address,
				  listener->backlog, &port_ops, listener, &call->why);
	if (IS_ERR(port)) {
		listener_release(listener);
		return PTR_ERR(port);
	}
	listener->port = port;
	rr_object_show(&listener->object, describe);
	rr_file_set_role(call->file, &listener_role, listener);
	return 0;
}
