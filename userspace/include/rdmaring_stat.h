/* SPDX-License-Identifier: MIT */
/*
 * Looking into the rdmaring module: its objects, its totals and the RDMA ports.
 *
 * <linux/rdmaring_stat.h> describes the structures. Zero each one and set its size
 * before the first call. Failures are reported as in <rdmaring.h>.
 */
#ifndef RDMARING_STAT_H
#define RDMARING_STAT_H

#include <linux/rdmaring_stat.h>
#include <rdmaring.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A close-on-exec descriptor for the calls below. The module stays loaded until it is closed. */
int rdmaring_stat_open(void);

/* Replaces @object with the one that has the next higher id. Returns 1, or 0 after the last. */
int rdmaring_stat_next(int fd, struct rdmaring_object *object);
int rdmaring_stat_totals(int fd, struct rdmaring_totals *totals);
/* @index counts all ports of all devices from 0. Returns 1, or 0 after the last. */
int rdmaring_stat_port(int fd, unsigned int index, struct rdmaring_port *port);

/* Writes HOST:PORT, [IPV6]:PORT, or "" for no address, and returns @text. */
const char *rdmaring_stat_address(const struct rdmaring_address *address,
				  char text[RDMARING_ADDRESS_SIZE]);

#ifdef __cplusplus
}
#endif

#endif /* RDMARING_STAT_H */
