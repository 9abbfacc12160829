// SPDX-License-Identifier: GPL-2.0
/* A search through all orders of the calls, which remembers its dead ends. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/check.h"
#include "history.h"

struct state {
	uint32_t done[HISTORY_THREADS];
	uint32_t value;
};

/* The specification: changes @value as a map would, and returns the call's result. */
static uint32_t perform(const struct call *call, uint32_t *value)
{
	uint32_t old = *value;

	switch (call->kind) {
	case CALL_PUT:
		*value = call->value;
		return true;
	case CALL_INSERT:
		*value = old ?: call->value;
		return !old;
	case CALL_REPLACE:
		*value = old ? call->value : 0;
		return !!old;
	case CALL_ERASE:
		*value = 0;
		return !!old;
	case CALL_CONTAINS:
		return !!old;
	case CALL_GET_OR_INSERT:
		*value = old ?: call->value;
		return *value;
	case CALL_SWAP:
		*value = call->value;
		return old;
	default:
		return old;
	}
}

static int compare_states(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct state));
}

static const struct call *next_call(const struct history *history, const struct state *state,
				    int thread)
{
	uint32_t done = state->done[thread];

	return done < history->lengths[thread] ? &history->calls[thread][done] : NULL;
}

static bool can_finish(const struct history *history, const struct state *state, void **visited)
{
	uint64_t first_end = UINT64_MAX;

	if (tfind(state, visited, compare_states))
		return false;
	CHECK_PTR(tsearch(memcpy(CHECK_PTR(malloc(sizeof(*state))), state, sizeof(*state)), visited,
			  compare_states));
	for (int thread = 0; thread < HISTORY_THREADS; thread++) {
		const struct call *call = next_call(history, state, thread);

		if (call && call->end < first_end)
			first_end = call->end;
	}
	for (int thread = 0; thread < HISTORY_THREADS; thread++) {
		const struct call *call = next_call(history, state, thread);
		struct state next = *state;

		next.done[thread]++;
		if (call && call->start < first_end && perform(call, &next.value) == call->result &&
		    can_finish(history, &next, visited))
			return true;
	}
	return first_end == UINT64_MAX;
}

bool is_linearizable(const struct history *history)
{
	void *visited = NULL;
	bool result = can_finish(history, &(struct state){ .value = 0 }, &visited);

	tdestroy(visited, free);
	return result;
}
