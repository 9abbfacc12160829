// SPDX-License-Identifier: GPL-2.0
/* Documentation/drivers.md says where each driver's source shows what is listed here. */
#include <linux/sizes.h>

#include "link/driver.h"
#include "uapi/rdmaring_stat.h"

/* Older kernels have no names for these, but the numbers are ABI. */
#define DRIVER_ERDMA 19
#define DRIVER_MANA 20
/* Beyond this, the CPU's copy costs more than the DMA that it saves. */
#define USEFUL_INLINE 192

/*
 * No user in the kernel's tree sends inline, so a driver can get that wrong unnoticed: bnxt_re
 * sends such a request empty. A driver that is not listed gets only what every user relies on.
 */
static const struct rr_driver drivers[] = {
	[RDMA_DRIVER_MLX5] = { .max_inline = USEFUL_INLINE },
	[RDMA_DRIVER_CXGB4] = { .max_inline = USEFUL_INLINE },
	[RDMA_DRIVER_RXE] = { .max_inline = USEFUL_INLINE, .repeats = true },
	[RDMA_DRIVER_QEDR] = { .max_inline = 128 },
	[DRIVER_ERDMA] = { .max_inline = 96 },
	/* The next request can overwrite the end of a longer one. */
	[RDMA_DRIVER_HNS] = { .max_inline = 32 },
	/* It takes pages of 16 or 64 KiB for pages of 4 KiB. */
	[RDMA_DRIVER_IRDMA] = { .max_inline = 101, .mr_page_size = SZ_4K },
	/* It derives the offset in the first page from the iova and that page's bus address. */
	[RDMA_DRIVER_OCRDMA] = { .keeps_iova = true },
	[RDMA_DRIVER_SIW] = { .max_inline = 80, .lends_sources = true, .needs_nudges = true },
	/* New kernels offer it to us, but with datagram queue pairs alone. */
	[DRIVER_MANA] = { .refusal = RDMARING_PORT_NO_RC },
	/* In a protection domain of the kernel, these let a peer reach all memory with rkey 0. */
	[RDMA_DRIVER_HFI1] = { .refusal = RDMARING_PORT_UNSAFE },
	[RDMA_DRIVER_QIB] = { .refusal = RDMARING_PORT_UNSAFE },
};

/**
 * rr_driver_of() - look up the driver of a device
 * @device: the RDMA device
 *
 * Context: Any context.
 * Return: what is known of the driver.
 */
struct rr_driver rr_driver_of(const struct ib_device *device)
{
	unsigned int id = device->ops.driver_id;

	if (!device->kverbs_provider)
		return (struct rr_driver){ .refusal = RDMARING_PORT_NO_RC };
	return id < ARRAY_SIZE(drivers) ? drivers[id] : (struct rr_driver){};
}

/**
 * rr_driver_check() - find out whether a link may use a device
 * @driver: from rr_driver_of()
 * @device: the RDMA device
 * @why: receives the cause of a refusal
 *
 * Context: Any context.
 * Return: 0 or -EOPNOTSUPP.
 */
int rr_driver_check(const struct rr_driver *driver, const struct ib_device *device,
		    struct rr_why *why)
{
	if (driver->refusal == RDMARING_PORT_NO_RC)
		return rr_why_set(why, -EOPNOTSUPP,
				  "RDMA device %s gives the kernel no reliable connections",
				  dev_name(&device->dev));
	if (driver->refusal == RDMARING_PORT_UNSAFE)
		return rr_why_set(why, -EOPNOTSUPP,
				  "RDMA device %s would open all kernel memory to a peer",
				  dev_name(&device->dev));
	return 0;
}
