// SPDX-License-Identifier: GPL-2.0
#include <linux/mlx5/driver.h>

static int __maybe_unused probe(struct mlx5_core_dev *mdev, int *eqn)
{
	return mlx5_comp_eqn_get(mdev, 0, eqn);
}
