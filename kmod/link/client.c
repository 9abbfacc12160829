// SPDX-License-Identifier: GPL-2.0
/*
 * Counts the RDMA devices. Their removal needs nothing here: all that we hold of a
 * device hangs on an rdma_cm ID, and rdma_cm tells each ID and waits for its end.
 */
#include "link/internal.h"

static atomic_t device_count;

static int client_add(struct ib_device *device)
{
	atomic_inc(&device_count);
	return 0;
}

static void client_remove(struct ib_device *device, void *data)
{
	atomic_dec(&device_count);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = client_add,
	.remove = client_remove,
};

bool rr_any_device(void)
{
	return atomic_read(&device_count);
}

int __init rr_client_init(void)
{
	return ib_register_client(&client);
}

void rr_client_exit(void)
{
	ib_unregister_client(&client);
}
