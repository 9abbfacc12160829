/* SPDX-License-Identifier: MIT */
/* What the longer examples share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <err.h>
#include <rdmaring.h>
#include <stdbool.h>
#include <stdlib.h>

/* Ends the program unless a call of the library has succeeded. */
static inline void need(bool succeeded)
{
	if (!succeeded)
		errx(1, "%s", rdmaring_last_error());
}

static inline int parse_int(const char *text, int min, int max)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < min || value > max)
		errx(2, "expected a number from %d to %d", min, max);
	return value;
}

#endif /* EXAMPLE_H */
