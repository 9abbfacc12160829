/* SPDX-License-Identifier: GPL-2.0 */
/* Fails each allocation and user copy of a call in turn. Needs the debug kernel. */
#ifndef SELFTESTS_FAULT_H
#define SELFTESTS_FAULT_H

#include <stdbool.h>

struct attempt {
	const void *options;
	int fail_nth;
	unsigned int nth;
	bool injected;
};

/* Makes one call between arm() and disarm(), and checks what it left. */
typedef void (*fault_step)(struct attempt *attempt);

/* False if the kernel cannot inject faults. */
bool allow_faults(void);
void arm(struct attempt *attempt);
/* Takes the result of the armed call, which must succeed unless it met the fault. */
long disarm(struct attempt *attempt, long result);
/* Repeats @step until it meets no fault. Returns how many it has met. */
unsigned int fail_each_point(fault_step step, int number, const void *options);

/* Sets something up, uses it and closes it. Returns whether all of that worked. */
typedef bool (*fault_scene)(void);

/*
 * The same for allocations in the module's workers and event handlers. Returns how many
 * times @scene has failed.
 */
unsigned int fail_each_background_point(fault_scene scene);

#endif /* SELFTESTS_FAULT_H */
