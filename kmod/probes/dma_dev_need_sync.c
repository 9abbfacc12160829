// SPDX-License-Identifier: GPL-2.0
#include <linux/dma-mapping.h>

static bool __maybe_unused probe(struct device *device)
{
	return dma_dev_need_sync(device);
}
