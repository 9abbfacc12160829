// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <endian.h>
#include <stdio.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "raw.h"

int open_device(void)
{
	return CHECK_OK(open(RDMARING_DEVICE_PATH, O_RDWR | O_CLOEXEC));
}

struct rdmaring_setup local_setup(unsigned int port)
{
	struct rdmaring_setup setup = {
		.size = sizeof(setup),
		.address = { .family = AF_INET, .port = htons(port) },
	};
	char host6[RDMARING_ADDRESS_SIZE];

	if (sscanf(local_host(), "[%79[^]]", host6) == 1) {
		setup.address.family = AF_INET6;
		CHECK_EQ(inet_pton(AF_INET6, host6, setup.address.bytes), 1);
	} else {
		CHECK_EQ(inet_pton(AF_INET, local_host(), setup.address.bytes), 1);
	}
	return setup;
}

static void *map_area(int fd, size_t length, int protection, uint64_t offset)
{
	return CHECK_PTR(mmap(NULL, length, PROT_READ | protection, MAP_SHARED, fd, offset));
}

void map_raw(struct raw *raw, int fd)
{
	struct rdmaring_layout *layout = &raw->layout;

	*raw = (struct raw){ .fd = fd, .layout.size = sizeof(*layout) };
	CHECK_OK(ioctl(fd, RDMARING_IOC_LAYOUT, layout));
	raw->control = map_area(fd, getpagesize(), PROT_WRITE, layout->control_page);
	raw->status = map_area(fd, getpagesize(), 0, layout->status_page);
	raw->send = map_area(fd, 2 * layout->ring_size, PROT_WRITE, layout->send_ring);
	raw->receive = map_area(fd, 2 * layout->ring_size, 0, layout->receive_ring);
}

void unmap_raw(struct raw *raw)
{
	CHECK_OK(munmap(raw->control, getpagesize()));
	CHECK_OK(munmap(raw->status, getpagesize()));
	CHECK_OK(munmap(raw->send, 2 * raw->layout.ring_size));
	CHECK_OK(munmap(raw->receive, 2 * raw->layout.ring_size));
}

int notify(int fd, unsigned int flags)
{
	struct rdmaring_command command = { .size = sizeof(command), .flags = flags };

	return ioctl(fd, RDMARING_IOC_NOTIFY, &command);
}

size_t build_record(void *record, const struct rdmaring_layout *layout, uint64_t seed,
		    uint64_t position, uint32_t length, uint64_t pattern_offset)
{
	uint64_t check = rdmaring_position_check(seed, position);
	struct rdmaring_checked_record *header = record;
	void *payload = record + layout->payload_offset;

	pattern_fill(payload, length, pattern_offset);
	header->record = (struct rdmaring_record){ .length = htole32(length) };
	if (layout->flags & RDMARING_LAYOUT_CHECKSUMS) {
		header->record.check = htole32(rdmaring_header_check(check, length));
		header->checksum = htole64(XXH64(payload, length, check));
	}
	return roundup(layout->payload_offset + length, layout->granule);
}
