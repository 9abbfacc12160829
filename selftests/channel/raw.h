/* SPDX-License-Identifier: GPL-2.0 */
/* The device's own interface, without the library. */
#ifndef SELFTESTS_CHANNEL_RAW_H
#define SELFTESTS_CHANNEL_RAW_H

#include <sys/mman.h>

#include "ends.h"

/* A channel's four areas, each ring twice in a row. */
struct raw {
	int fd;
	struct rdmaring_layout layout;
	void *control;
	void *status;
	void *send;
	void *receive;
};

#define RAW_CONTROL(raw, field) \
	(*(volatile uint64_t *)((raw)->control + (raw)->layout.control.field))
#define RAW_TAKEN(raw) (*(volatile uint32_t *)((raw)->control + (raw)->layout.control.taken))
#define RAW_STATUS(raw, field) (*(volatile uint64_t *)((raw)->status + (raw)->layout.status.field))

/* A file that has no role yet. */
int open_device(void);
/* An argument for listen or connect at local_host(). */
struct rdmaring_setup local_setup(unsigned int port);
void map_raw(struct raw *raw, int fd);
void unmap_raw(struct raw *raw);
int notify(int fd, unsigned int flags);

/*
 * Builds a record of @length pattern bytes as @layout has it, and returns its size. The
 * checks are those of a sender with @seed at @position.
 */
size_t build_record(void *record, const struct rdmaring_layout *layout, uint64_t seed,
		    uint64_t position, uint32_t length, uint64_t pattern_offset);

#endif /* SELFTESTS_CHANNEL_RAW_H */
