// SPDX-License-Identifier: GPL-2.0
#include <linux/fs.h>

static const struct file_operations probe __maybe_unused = {
	.splice_read = copy_splice_read,
};
