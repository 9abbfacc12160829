// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "check.h"
#include "machine.h"
#include "pattern.h"

#define PERIOD 65521

static uint64_t words[PERIOD / 8 + 1];
static const unsigned char *const stream = (const unsigned char *)words;

static __attribute__((constructor)) void make_stream(void)
{
	uint64_t state = PERIOD;

	for (size_t i = 0; i <= PERIOD / 8; i++)
		words[i] = random_next(&state);
}

uint64_t test_seed(void)
{
	return env_number("RDMARING_TEST_SEED", 1);
}

uint64_t random_next(uint64_t *state)
{
	uint64_t x = *state += 0x9e3779b97f4a7c15ULL;

	x = (x ^ (x >> 33)) * 0xff51afd7ed558ccdULL;
	x = (x ^ (x >> 33)) * 0xc4ceb9fe1a85ec53ULL;
	return x ^ (x >> 33);
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
	return random_next(state) % bound;
}

size_t random_size(uint64_t *state, size_t most)
{
	unsigned int bits = 1 + random_below(state, 64 - __builtin_clzll(most));
	size_t size = 1 + random_below(state, 1ULL << bits);

	return MIN(size, most);
}

void pattern_fill(void *data, size_t length, uint64_t offset)
{
	for (size_t done = 0, part; done < length; done += part) {
		size_t start = (offset + done) % PERIOD;

		part = MIN(length - done, PERIOD - start);
		memcpy(data + done, stream + start, part);
	}
}

void pattern_check(const void *data, size_t length, uint64_t offset)
{
	const unsigned char *bytes = data;

	for (size_t done = 0, part; done < length; done += part) {
		size_t start = (offset + done) % PERIOD;

		part = MIN(length - done, PERIOD - start);
		if (!memcmp(bytes + done, stream + start, part))
			continue;
		while (done < length - 1 && bytes[done] == stream[(offset + done) % PERIOD])
			done++;
		fail("byte %zu of %zu at stream offset %llu is %#x, not %#x", done, length,
		     (unsigned long long)offset, bytes[done], stream[(offset + done) % PERIOD]);
	}
}
