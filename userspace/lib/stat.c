// SPDX-License-Identifier: MIT
/* The module's objects, totals and ports. */
#include <errno.h>
#include <rdmaring_stat.h>

#include "internal.h"

int rdmaring_stat_open(void)
{
	return rdmaring__open_device(0);
}

static int get_item(int fd, unsigned long request, void *item, const char *action)
{
	if (!rdmaring__ioctl(fd, request, item, action))
		return 1;
	return errno == ENOENT ? 0 : -1;
}

int rdmaring_stat_next(int fd, struct rdmaring_object *object)
{
	object->flags = 0;
	return get_item(fd, RDMARING_IOC_NEXT_OBJECT, object, "list the objects");
}

int rdmaring_stat_totals(int fd, struct rdmaring_totals *totals)
{
	totals->flags = 0;
	return rdmaring__ioctl(fd, RDMARING_IOC_TOTALS, totals, "read the totals");
}

int rdmaring_stat_port(int fd, unsigned int index, struct rdmaring_port *port)
{
	port->flags = 0;
	port->index = index;
	return get_item(fd, RDMARING_IOC_PORT, port, "list the ports");
}

const char *rdmaring_stat_address(const struct rdmaring_address *address,
				  char text[RDMARING_ADDRESS_SIZE])
{
	rdmaring__format_address(address, text, RDMARING_ADDRESS_SIZE);
	return text;
}
