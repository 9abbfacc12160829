/* SPDX-License-Identifier: GPL-2.0 */
/* The transports that rdmaring is measured against. A process is one end of one connection. */
#ifndef BENCH_TRANSPORT_H
#define BENCH_TRANSPORT_H

#include <err.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

struct endpoint {
	struct sockaddr_in server;
	char *buffer;
	size_t buffer_size;
	bool no_delay;
};

/* Every call blocks, and ends the process if it fails. */
struct transport {
	const char *name;
	void (*listen)(const struct endpoint *end);
	void (*accept)(const struct endpoint *end);
	void (*connect)(const struct endpoint *end);
	void (*send)(const struct endpoint *end, size_t size);
	void (*receive)(const struct endpoint *end, size_t size);
	/* Optional: moves the payload without the other process, and returns when all is done. */
	void (*one_sided)(const struct endpoint *end, size_t size, long count);
	/* Optional: fails unless the data took the path that was meant. */
	void (*verify)(void);
};

extern const struct transport tcp, rsockets, smc, rds, verbs_send, verbs_write, verbs_read;

#define CHECK(condition)                          \
	do {                                      \
		if (!(condition))                 \
			err(1, "%s", #condition); \
	} while (0)

#endif
