// SPDX-License-Identifier: MIT
/* Listening and connecting, with the messages that go with them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "channel.h"

#define FIRST_RETRY_MS 20
#define LONGEST_RETRY_MS 500
#define SHORTEST_ATTEMPT_MS 5000
#define LONGEST_ATTEMPT_MS 20000

static int set_up_failed(void)
{
	if (errno == EINVAL)
		cli_usage_error("%s", rdmaring_last_error());
	return cli_fail_library();
}

int cli_open_listener(const char *address, const struct rdmaring_options *options, int *listener)
{
	struct rdmaring_info info = { .size = sizeof(info) };

	*listener = rdmaring_listen(address, options);
	if (*listener < 0 || rdmaring_get_info(*listener, &info))
		return set_up_failed();
	if (!options->key)
		cli_note("listening on %s without a key: anyone can connect (see --key-file)",
			 info.local_address);
	else if (!atoi(strrchr(address, ':') + 1))
		cli_note("listening on %s", info.local_address);
	return 0;
}

/* The last two are what a machine that is still starting looks like. */
static bool nobody_listens(int error)
{
	return error == ECONNREFUSED || error == EHOSTUNREACH || error == ETIMEDOUT;
}

int cli_open_connection(const char *address, const struct rdmaring_options *options, int wait_ms,
			int *channel)
{
	uint64_t deadline = cli_now_ns() + wait_ms * NS_PER_MS;
	struct rdmaring_options attempt = *options;
	unsigned int pause_ms = FIRST_RETRY_MS;

	/* One attempt must not overrun a short wait by much. */
	if (wait_ms && wait_ms < LONGEST_ATTEMPT_MS)
		attempt.connect_timeout_ms = MAX(wait_ms, SHORTEST_ATTEMPT_MS);
	while ((*channel = rdmaring_connect(address, &attempt)) < 0) {
		uint64_t now = cli_now_ns();

		if (!wait_ms || !nobody_listens(errno))
			return set_up_failed();
		if (now >= deadline)
			return cli_fail("gave up after %g s: %s", wait_ms / 1000.0,
					rdmaring_last_error());
		cli_sleep_ms(MIN(pause_ms, (deadline - now) / NS_PER_MS + 1));
		pause_ms = MIN(2 * pause_ms, LONGEST_RETRY_MS);
	}
	return 0;
}

bool cli_end_stream(int channel)
{
	return !rdmaring_shutdown(channel) || errno == EPIPE;
}
