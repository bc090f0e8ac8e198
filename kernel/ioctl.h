/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LOWLAT_IOCTL_H
#define LOWLAT_IOCTL_H

int lowlat_ioctl_init(void);
void lowlat_ioctl_exit(void);

#endif
