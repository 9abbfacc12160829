// SPDX-License-Identifier: MIT
/* Opening the device, and taking in a caller's size-prefixed structures. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"

int rdmaring__open_device(int flags)
{
	int fd = open(RDMARING_DEVICE_PATH, O_RDWR | O_CLOEXEC | flags);
	int error = errno;

	if (fd >= 0)
		return fd;
	if (error == ENOENT && !access("/sys/class/misc/rdmaring", F_OK))
		return rdmaring__fail(
			error,
			"the rdmaring module is loaded, but %s is missing; in a container, pass it in with --device",
			RDMARING_DEVICE_PATH);
	if (error == ENOENT || error == ENODEV || error == ENXIO)
		return rdmaring__fail(
			error, "the rdmaring module is not loaded; run \"sudo modprobe rdmaring\"");
	if (error == EACCES || error == EPERM)
		return rdmaring__fail(
			error,
			"no permission to open %s; join group rdma with \"sudo usermod -aG rdma $USER\" and log in again",
			RDMARING_DEVICE_PATH);
	return rdmaring__fail(error, "cannot open %s: %s", RDMARING_DEVICE_PATH, strerror(error));
}

int rdmaring__close_failed(int fd)
{
	int error = errno;

	close(fd);
	errno = error;
	return -1;
}

int rdmaring__copy_options(void *ours, size_t our_size, const void *theirs, size_t min_size)
{
	const size_t max_size = 4096;
	size_t size;

	memset(ours, 0, our_size);
	if (!theirs)
		return 0;
	memcpy(&size, theirs, sizeof(size));
	if (size < min_size || size > max_size)
		return rdmaring__fail(
			EINVAL, "the options' size field is %zu; set it to the structure's size",
			size);
	for (size_t i = our_size; i < size; i++)
		if (((const char *)theirs)[i])
			return rdmaring__fail(
				E2BIG, "the options use fields that librdmaring %s does not know",
				RDMARING_VERSION);
	memcpy(ours, theirs, size < our_size ? size : our_size);
	return 0;
}
