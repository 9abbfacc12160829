// SPDX-License-Identifier: MIT
/* Listeners and channels. */
#include "native.h"

/* To copy this much takes less time than to give up the GIL and get it back. */
#define SMALL_MESSAGE 16384

struct endpoint {
	PyObject head;
	int fd; /* -1 once it is closed */
	int timeout_ms;
	struct rdmaring *ring; /* NULL until the first message, so asyncio's channels need none */
	size_t calls;
	size_t views;
	unsigned long forks; /* as of its last use */
	bool forked_in_use;
};

unsigned long forks;

void count_fork(void)
{
	forks++;
}

/*
 * The threads that were inside a call do not exist in a child, but may have left the handle locked.
 * The messages that were held stay the parent's.
 */
static void notice_fork(struct endpoint *self)
{
	if (self->forks == forks)
		return;
	self->forked_in_use |= self->calls || self->views;
	self->calls = 0;
	self->forks = forks;
}

static bool is_open(struct endpoint *self)
{
	notice_fork(self);
	if (self->fd >= 0)
		return true;
	raise_error(EBADF, "the channel or listener is closed");
	return false;
}

static bool is_mapped(struct endpoint *self)
{
	if (!is_open(self))
		return false;
	if (self->forked_in_use) {
		raise_error(EBUSY, "the parent process was using this channel when it forked");
		return false;
	}
	if (!self->ring)
		self->ring = rdmaring_map(self->fd);
	return self->ring;
}

/* The module's timeout starts again with each call, so signals could put it off for ever. */
static long unless_overdue(long result, int64_t deadline)
{
	if (result < 0 && errno == EINTR && !time_until(deadline))
		errno = EAGAIN;
	return result;
}

#define TIMED(self, is_usable, call)                                           \
	({                                                                     \
		int64_t deadline_ = deadline_after((self)->timeout_ms);        \
		BLOCKING_ON(self, is_usable, unless_overdue(call, deadline_)); \
	})

static PyObject *raise_after_wait(const struct endpoint *self)
{
	if (errno == EAGAIN && self->timeout_ms > 0 && !PyErr_Occurred())
		return raise_error(ETIMEDOUT, "the timeout of settimeout() has run out");
	return raise_last_error();
}

PyObject *wrap_endpoint(PyTypeObject *type, int fd)
{
	struct endpoint *self;

	if (fd < 0)
		return raise_last_error();
	self = (struct endpoint *)PyType_GenericAlloc(type, 0);
	if (!self) {
		close(fd);
		return NULL;
	}
	self->fd = fd;
	self->timeout_ms = -1;
	return &self->head;
}

static void let_go(struct endpoint *self)
{
	rdmaring_unmap(self->ring);
	if (self->fd >= 0)
		close(self->fd);
	self->ring = NULL;
	self->fd = -1;
}

static void destroy(PyObject *self)
{
	let_go((struct endpoint *)self);
	PyObject_Free(self);
}

static PyObject *close_endpoint(struct endpoint *self, PyObject *ignored)
{
	notice_fork(self);
	if (!is_idle(self->calls, self->views))
		return NULL;
	let_go(self);
	Py_RETURN_NONE;
}

static PyObject *enter(struct endpoint *self, PyObject *ignored)
{
	return is_open(self) ? Py_NewRef(self) : NULL;
}

static PyObject *get_fd(struct endpoint *self, PyObject *ignored)
{
	return is_open(self) ? PyLong_FromLong(self->fd) : NULL;
}

static PyObject *set_timeout(struct endpoint *self, PyObject *seconds)
{
	int timeout_ms;

	if (!to_timeout(seconds, &timeout_ms) || !is_open(self) ||
	    rdmaring_set_timeout(self->fd, timeout_ms))
		return raise_last_error();
	self->timeout_ms = timeout_ms;
	Py_RETURN_NONE;
}

static PyObject *shut_down(struct endpoint *self, PyObject *ignored)
{
	return none_or_error(BLOCKING_ON(self, is_open, rdmaring_shutdown(self->fd)));
}

/* Gives the field of struct rdmaring_info at @offset. */
static PyObject *get_fact(PyObject *object, void *offset)
{
	struct rdmaring_info info = { .size = sizeof(info) };
	struct endpoint *self = (struct endpoint *)object;
	const void *field = (char *)&info + (size_t)offset;

	if (!is_open(self) || rdmaring_get_info(self->fd, &info))
		return raise_last_error();
	if (field == &info.error)
		return PyLong_FromLong(info.error);
	if (field == &info.max_message)
		return PyLong_FromSize_t(info.max_message);
	return PyUnicode_DecodeFSDefault(field);
}

#define FACT(name, field)                                                                 \
	{                                                                                 \
		name, get_fact, NULL, NULL, (void *)offsetof(struct rdmaring_info, field) \
	}

static PyObject *accept_channel(struct endpoint *self, PyObject *ignored)
{
	int fd = TIMED(self, is_open, rdmaring_accept(self->fd, 0));

	return fd < 0 ? raise_after_wait(self) : wrap_endpoint(&channel_type, fd);
}

static PyObject *send_message(struct endpoint *self, PyObject *data)
{
	PyObject *result;
	ssize_t sent = -1;
	Py_buffer buffer;
	bool tried;

	if (PyObject_GetBuffer(data, &buffer, PyBUF_SIMPLE))
		return NULL;
	tried = buffer.len <= SMALL_MESSAGE;
	if (tried && is_mapped(self))
		sent = rdmaring_send(self->ring, buffer.buf, buffer.len, RDMARING_DONTWAIT);
	if (!tried || (sent < 0 && (errno == EAGAIN || errno == EINTR) && !PyErr_Occurred()))
		sent = TIMED(self, is_mapped, rdmaring_send(self->ring, buffer.buf, buffer.len, 0));
	result = sent < 0 ? raise_after_wait(self) : Py_NewRef(Py_None);
	PyBuffer_Release(&buffer);
	return result;
}

/* As rdmaring_peek_next(), which lets threads hold and release messages in any order. */
static ssize_t hold_message(struct endpoint *self, const void **data)
{
	return TIMED(self, is_mapped, rdmaring_peek_next(self->ring, data, 0));
}

static PyObject *receive(struct endpoint *self, PyObject *ignored)
{
	const void *data = NULL;
	ssize_t length = hold_message(self, &data);
	PyObject *copy;

	if (length < 0)
		return raise_after_wait(self);
	/* Bytes are not tracked by the garbage collector, so no finalizer can run here. */
	copy = PyBytes_FromStringAndSize(data, length);
	if (length)
		rdmaring_release_message(self->ring, data);
	return copy;
}

static void release_message(const struct loan *loan)
{
	struct endpoint *self = (struct endpoint *)loan->owner;

	notice_fork(self);
	if (!self->forked_in_use)
		rdmaring_release_message(self->ring, loan->data);
	self->views--;
}

static PyObject *receive_view(struct endpoint *self, PyObject *ignored)
{
	struct loan loan = { .owner = &self->head,
			     .read_only = true,
			     .give_back = release_message };
	ssize_t length = hold_message(self, (const void **)&loan.data);

	if (length < 0)
		return raise_after_wait(self);
	if (!length)
		return PyMemoryView_FromMemory("", 0, PyBUF_READ);
	loan.length = length;
	self->views++;
	return lend(&loan);
}

static PyObject *abort_channel(struct endpoint *self, PyObject *ignored)
{
	return none_or_error(BLOCKING_ON(self, is_open, rdmaring_abort(self->fd)));
}

static PyObject *drain(struct endpoint *self, PyObject *ignored)
{
	int64_t deadline = deadline_after(self->timeout_ms);

	return none_or_error(
		BLOCKING_ON(self, is_open, rdmaring_drain(self->fd, time_until(deadline))));
}

static PyObject *explain(struct endpoint *self, PyObject *args)
{
	int error;

	if (!PyArg_ParseTuple(args, "i", &error) || !is_open(self))
		return NULL;
	return PyUnicode_FromString(rdmaring_explain(self->fd, error));
}

static PyMethodDef endpoint_methods[] = {
	METHOD("__enter__", enter, METH_NOARGS, NULL),
	METHOD("__exit__", close_endpoint, METH_VARARGS, NULL),
	METHOD("close", close_endpoint, METH_NOARGS,
	       "Closes it, unless a view or a thread uses it."),
	METHOD("fileno", get_fd, METH_NOARGS, "The descriptor, for select and poll."),
	METHOD("settimeout", set_timeout, METH_O, "Bounds each wait, as on a socket."),
	METHOD("shutdown", shut_down, METH_NOARGS, "Ends this side's stream, or stops listening."),
	{},
};

static PyMethodDef listener_methods[] = {
	METHOD("accept", accept_channel, METH_NOARGS, "The next channel."),
	{},
};

static PyMethodDef channel_methods[] = {
	METHOD("send", send_message, METH_O, "Sends the bytes as one message."),
	METHOD("recv", receive, METH_NOARGS, "The next message, or b'' at the end of the stream."),
	METHOD("recv_view", receive_view, METH_NOARGS, "The same with no copy, as a memoryview."),
	METHOD("drain", drain, METH_NOARGS, "Waits until the peer has released every message."),
	METHOD("abort", abort_channel, METH_NOARGS, "Ends both directions, and every wait."),
	METHOD("_explain", explain, METH_VARARGS, NULL),
	{},
};

static PyGetSetDef endpoint_facts[] = { FACT("local_address", local_address), {} };

static PyGetSetDef channel_facts[] = {
	FACT("peer_address", peer_address),
	FACT("max_message", max_message),
	FACT("_error", error),
	{},
};

PyTypeObject endpoint_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "rdmaring._native._Endpoint",
	.tp_basicsize = sizeof(struct endpoint),
	.tp_dealloc = destroy,
	.tp_methods = endpoint_methods,
	.tp_getset = endpoint_facts,
};

PyTypeObject listener_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "rdmaring.Listener",
	.tp_doc = "What listen() returns.",
	.tp_base = &endpoint_type,
	.tp_methods = listener_methods,
};

PyTypeObject channel_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "rdmaring.Channel",
	.tp_doc = "Reliable, ordered messages to and from one peer.",
	.tp_base = &endpoint_type,
	.tp_methods = channel_methods,
	.tp_getset = channel_facts,
};
