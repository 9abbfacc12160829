// SPDX-License-Identifier: MIT
/* Addresses as text, and this machine's own. */
#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "internal.h"

static bool from_socket_address(struct rdmaring_address *to, const struct sockaddr *from)
{
	const struct sockaddr_in6 *ipv6 = (const struct sockaddr_in6 *)from;
	const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)from;

	*to = (struct rdmaring_address){ .family = from->sa_family };
	if (from->sa_family == AF_INET) {
		memcpy(to->bytes, &ipv4->sin_addr, sizeof(ipv4->sin_addr));
	} else if (from->sa_family == AF_INET6) {
		memcpy(to->bytes, &ipv6->sin6_addr, sizeof(ipv6->sin6_addr));
		to->scope_id = ipv6->sin6_scope_id;
	}
	return from->sa_family == AF_INET || from->sa_family == AF_INET6;
}

/* Returns what is wrong with @text, or NULL. */
static const char *split(const char *text, bool port_optional, char host[NI_MAXHOST],
			 unsigned long *port)
{
	bool bracketed = text[0] == '[';
	const char *start = text + bracketed;
	const char *end = strchrnul(start, bracketed ? ']' : ':');
	const char *rest = end + (bracketed && *end);

	if (bracketed && !*end)
		return "lacks its closing bracket";
	if (!bracketed && *rest && strchr(rest + 1, ':'))
		return "has several colons";
	if (end == start)
		return "has no host";
	if (end - start >= NI_MAXHOST)
		return "is too long";
	*(char *)mempcpy(host, start, end - start) = '\0';
	*port = 0;
	if (!*rest && port_optional)
		return NULL;
	if (*rest++ != ':' || !*rest)
		return "has no port";
	*port = strtoul(rest, NULL, 10);
	if (rest[strspn(rest, "0123456789")] || *port > 65535)
		return "has a port that is not a number from 0 to 65535";
	return NULL;
}

int rdmaring__resolve(const char *text, bool port_optional,
		      struct rdmaring_address addresses[RDMARING__MAX_ADDRESSES])
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
	char host[NI_MAXHOST];
	int count = 0, result;
	unsigned long port;
	const char *wrong;
	bool numeric;

	if (!text)
		return rdmaring__fail(EINVAL, "no address was given");
	wrong = split(text, port_optional, host, &port);
	if (wrong)
		return rdmaring__fail(EINVAL,
				      "address \"%.100s\" %s; write HOST:PORT or [IPV6]:PORT", text,
				      wrong);
	/* A mistyped number must fail at once, not after a name server's timeout. */
	numeric = text[0] == '[' || !host[strspn(host, "0123456789.")];
	if (numeric) {
		hints.ai_flags = AI_NUMERICHOST;
		hints.ai_family = text[0] == '[' ? AF_INET6 : AF_INET;
	}
	result = getaddrinfo(host, NULL, &hints, &found);
	if (result && numeric)
		return rdmaring__fail(EINVAL,
				      "\"%.100s\" is not an %s address; check it for a typo", host,
				      text[0] == '[' ? "IPv6" : "IPv4");
	if (result)
		return rdmaring__fail(
			EHOSTUNREACH,
			"cannot find host \"%.100s\" (%s); check the name, or give an IP address",
			host, gai_strerror(result));
	for (const struct addrinfo *a = found; a && count < RDMARING__MAX_ADDRESSES; a = a->ai_next)
		if (from_socket_address(&addresses[count], a->ai_addr))
			addresses[count++].port = htons(port);
	freeaddrinfo(found);
	return count ?: rdmaring__fail(EHOSTUNREACH, "host \"%.100s\" has no IP address", host);
}

void rdmaring__format_address(const struct rdmaring_address *address, char *text, size_t size)
{
	unsigned int port = ntohs(address->port);
	char host[INET6_ADDRSTRLEN];

	if (!inet_ntop(address->family, address->bytes, host, sizeof(host)))
		text[0] = '\0';
	else if (address->family == AF_INET)
		snprintf(text, size, "%s:%u", host, port);
	else if (address->scope_id)
		snprintf(text, size, "[%s%%%u]:%u", host, address->scope_id, port);
	else
		snprintf(text, size, "[%s]:%u", host, port);
}

/* By address rather than interface, since rxe can be put on lo. */
static bool is_loopback(const struct rdmaring_address *address)
{
	if (address->family == AF_INET)
		return address->bytes[0] == IN_LOOPBACKNET;
	return !memcmp(address->bytes, &in6addr_loopback, sizeof(address->bytes));
}

/* Returns 1 if the module can listen there, 0 if another address might do, or -1. */
static int has_rdma_device(const struct rdmaring_address *address)
{
	struct rdmaring_setup setup = {
		.size = sizeof(setup),
		.why = rdmaring__why(),
		.address = *address,
	};
	int fd = rdmaring__open_device(0);

	if (fd < 0)
		return -1;
	if (!rdmaring__ioctl(fd, RDMARING_IOC_LISTEN, &setup, "listen")) {
		close(fd);
		return 1;
	}
	rdmaring__close_failed(fd);
	return errno == ENOMEM || errno == EFAULT ? -1 : 0;
}

int rdmaring__local_address(struct rdmaring_address *address)
{
	struct ifaddrs *all;
	int found = 0;

	if (getifaddrs(&all))
		return rdmaring__fail(errno, "cannot list this machine's addresses: %m");
	/* The kernel lists IPv4 first, and an interface's link-local IPv6 address last. */
	for (const struct ifaddrs *i = all; i && !found; i = i->ifa_next)
		if (i->ifa_addr && (i->ifa_flags & IFF_RUNNING) &&
		    from_socket_address(address, i->ifa_addr) && !is_loopback(address))
			found = has_rdma_device(address);
	freeifaddrs(all);
	if (!found)
		return rdmaring__fail(
			ENODEV,
			"no RDMA device has an address on this machine; see \"rdma link\", or add one with \"rdma link add rxe0 type rxe netdev INTERFACE\"");
	return found > 0 ? 0 : -1;
}
