/* SPDX-License-Identifier: GPL-2.0 */
/* Histories of calls on one key, and whether they are linearizable. */
#ifndef SELFTESTS_TABLE_HISTORY_H
#define SELFTESTS_TABLE_HISTORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HISTORY_THREADS 6

enum call_kind {
	CALL_GET,
	CALL_PUT,
	CALL_INSERT,
	CALL_REPLACE,
	CALL_ERASE,
	CALL_CONTAINS,
	CALL_GET_OR_INSERT,
	CALL_SWAP,
	CALL_KINDS,
};

/* A value is a number, and 0 is an absent key. */
struct call {
	enum call_kind kind;
	uint32_t value;
	uint32_t result; /* the value that it read, or else whether it succeeded */
	uint64_t start, end;
};

/* Each thread's calls, in order. The key is absent at first. */
struct history {
	struct call *calls[HISTORY_THREADS];
	uint32_t lengths[HISTORY_THREADS];
};

/* Whether one order of the calls explains their results and keeps those that did not overlap. */
bool is_linearizable(const struct history *history);

#endif /* SELFTESTS_TABLE_HISTORY_H */
