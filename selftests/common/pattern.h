/* SPDX-License-Identifier: GPL-2.0 */
/* Repeatable random numbers and test data. */
#ifndef SELFTESTS_PATTERN_H
#define SELFTESTS_PATTERN_H

#include <stddef.h>
#include <stdint.h>

/* RDMARING_TEST_SEED, or 1. */
uint64_t test_seed(void);

uint64_t random_next(uint64_t *state);
/* From 0 to @bound - 1. */
uint64_t random_below(uint64_t *state, uint64_t bound);
/* From 1 to @most; every order of magnitude is as likely, and @most itself is frequent. */
size_t random_size(uint64_t *state, size_t most);

/* An endless stream of bytes whose period is prime, so that no lap of a ring repeats another. */
void pattern_fill(void *data, size_t length, uint64_t offset);
/* Fails the test unless @data is the stream at @offset. */
void pattern_check(const void *data, size_t length, uint64_t offset);

#endif /* SELFTESTS_PATTERN_H */
