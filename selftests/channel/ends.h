/* SPDX-License-Identifier: GPL-2.0 */
/* The ends of a channel, and traffic between them that checks itself. */
#ifndef SELFTESTS_CHANNEL_ENDS_H
#define SELFTESTS_CHANNEL_ENDS_H

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include <linux/rdmaring.h>
#include <rdmaring.h>

#include "common/check.h"
#include "common/machine.h"
#include "common/pattern.h"
#include "common/tasks.h"

#define KIB 1024
#define MIB (1024 * KIB)
/* Small, so that it fills and wraps often. */
#define TEST_RING (16 * KIB)
/* What the call_ functions move. */
#define CALL_LENGTH 100

/*
 * Whatever an end sends, by either view, is the next part of the test pattern.
 * @sent and @received are offsets in it, and start far from 0.
 */
struct end {
	int fd;
	struct rdmaring *ring;
	struct rdmaring_info info;
	uint64_t sent;
	uint64_t received;
};

/* For the send protocol the ring is cut into 64 packets. */
struct rdmaring_options options_for(unsigned int protocol, size_t ring_size);
struct rdmaring_info info_of(int fd);
/* RDMARING_INFO_SEND_ENDED and RDMARING_INFO_RECEIVE_ENDED. */
unsigned int ended_directions(int fd);

/* A listener on a free port of the local device. */
int listen_locally(const struct rdmaring_options *options);
/* Valid until this thread's next call. */
const char *address_of(int listener);
/* A non-blocking connect. */
int start_connect(const char *address, const struct rdmaring_options *options);
/* Waits for its outcome, and gives the errno or 0. */
int finish_connect(int fd);

/* Maps a connected descriptor. */
void adopt_end(struct end *end, int fd);
/* Makes each end expect what the other sends, and no other pair's bytes. */
void match_ends(struct end *a, struct end *b);
void open_ends(struct end *a, struct end *b, const struct rdmaring_options *options);
/* @a connects to @address, and @b is what @listener accepts with @flags. */
void connect_ends_at(struct end *a, struct end *b, int listener, const char *address,
		     const struct rdmaring_options *options, int flags);
void connect_ends(struct end *a, struct end *b, int listener,
		  const struct rdmaring_options *options);
void close_end(struct end *end);
void set_nonblocking(int fd, bool on);

/* Messages. The try_ calls return what the library does, and the others must succeed. */
ssize_t try_send(struct end *end, size_t length, int flags);
ssize_t try_receive(struct end *end, int flags);
void send_message(struct end *end, size_t length, int flags);
void expect_message(struct end *end, size_t length);
void expect_messages(struct end *end, unsigned int count, size_t length);
/* Sends until EAGAIN, and returns the number of messages. */
unsigned int fill_ring(struct end *end, size_t length);
/* One message each way. */
void exchange(struct end *a, struct end *b);

/* The byte stream, in the same manner. */
ssize_t try_write(struct end *end, size_t length);
ssize_t try_read(struct end *end, size_t size);
void write_bytes(struct end *end, size_t length);
void expect_bytes(struct end *end, size_t length);
int bytes_readable(int fd);

/* For task_start(). The argument is an end, or for call_accept() a descriptor's address. */
long call_send(void *end);
long call_receive(void *end);
long call_write(void *end);
long call_read(void *end);
long call_drain(void *end);
long call_accept(void *listener);

/* What poll(2) reports now, and what it reports once there is something. */
int events_now(int fd, int events);
int await_events(int fd, int events);
/* A new epoll descriptor that watches @fd. */
int watch(int fd, unsigned int events);
/* The events of its next report, or 0. */
unsigned int next_events(int epoll, int timeout_ms);
/* Waits for a report that has @event. */
void await_report(int epoll, unsigned int event);

#endif /* SELFTESTS_CHANNEL_ENDS_H */
