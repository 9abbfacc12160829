/* SPDX-License-Identifier: MIT */
/*
 * The channel benchmarks. A driver and a responder share a control channel. For each trial the
 * driver describes it there, connects its channels and measures, while the responder plays the
 * other end. Any failure ends the process, and with it the peer.
 */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "bench.h"

#define BENCH_MAX_SIZE (256U << 20)
#define BENCH_MAX_CHANNELS 50000
#define BENCH_MAX_BURST 1000000
#define BENCH_MAX_COUNT 1000000000
#define BENCH_BULK_SIZE (64U << 10)

/* These two are sent to the peer: add only at the end. */
enum trial_kind {
	TRIAL_PING_PONG,
	TRIAL_FLOW,
	TRIAL_BURST,
	TRIAL_MIXED,
	TRIAL_EPOLL,
	TRIAL_KINDS
};
enum trial_mode {
	MODE_COPY,
	MODE_ZERO_COPY,
	MODE_STREAM,
	TRIAL_MODES
};

extern const char *const bench_mode_names[TRIAL_MODES];

/* Only 32-bit words, which travel little-endian. */
struct trial {
	uint32_t magic;
	uint32_t kind;
	uint32_t mode;
	uint32_t spin;
	uint32_t size;
	uint32_t warm_up;
	uint32_t count;
	uint32_t burst;
	uint32_t channels;
};

/* One end of a trial's channel. */
struct end {
	int fd;
	struct rdmaring *ring;
	char *buffer; /* of the trial's size */
	enum trial_mode mode;
	int flags;
};

/* traffic.c */

/* Exits with the library's last error; bench_must() does so if @result is negative. */
_Noreturn void bench_die(void);
int bench_must(int result);
void *bench_allocate(size_t count, size_t size);

void end_open(struct end *end, int fd, const struct trial *trial);
void end_close(struct end *end);
_Noreturn void end_lost_peer(void);
/* One call for each of @count messages. */
void end_send(const struct end *end, size_t size, unsigned int count);
void end_receive(const struct end *end, size_t size, unsigned int count);

/* session.c */

/* Reaches the responder, or starts one, if need be, and connects the trial's channels. */
struct end *trial_begin(const struct bench_settings *settings, const struct trial *trial,
			const struct rdmaring_options *options);
void trial_finish(const struct trial *trial, struct end *ends);

/* responder.c */

void trial_respond(const struct trial *trial, struct end *ends);

#endif /* BENCH_TRIAL_H */
