// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "qp.h"

/* lowlat.ko holds this symbol, and so the module, only while it has a queue pair from here. */
const struct lowlat_mlx5_ops lowlat_mlx5_ops = {
	.release = LOWLAT_RELEASE,
	.create = lowlat_mlx5_qp_create,
	.destroy = lowlat_mlx5_qp_destroy,
	.modify = lowlat_mlx5_qp_modify,
	.is_in_error = lowlat_mlx5_qp_is_in_error,
};
EXPORT_SYMBOL_GPL(lowlat_mlx5_ops);

MODULE_DESCRIPTION("ConnectX queues for lowlat's direct path");
MODULE_LICENSE("GPL");
MODULE_VERSION(LOWLAT_RELEASE);
