// SPDX-License-Identifier: GPL-2.0
#include <linux/kernel.h>

#include "why.h"

int rr_why_vset(struct rr_why *why, int error, const char *format, va_list args)
{
	char *c;

	vsnprintf(why->text, sizeof(why->text), format, args);
	for (c = why->text; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	return error;
}

int rr_why_set(struct rr_why *why, int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	rr_why_vset(why, error, format, args);
	va_end(args);
	return error;
}
