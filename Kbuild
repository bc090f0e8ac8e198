# SPDX-License-Identifier: GPL-2.0
obj-m := lowlat.o

lowlat-y := $(addprefix kernel/, channel.o device.o ioctl.o lease.o main.o memory.o netlink.o \
				 poller.o queue.o)
lowlat-y += $(addprefix core/, hsb.o layout.o poll.o setup.o stats.o)

ccflags-y := -I$(src)/include/uapi -I$(src)/core -I$(src)/kernel
ccflags-y += -DLOWLAT_RELEASE='"$(shell cat $(src)/VERSION)"'

# Kernels differ by what they export, not by their version numbers: see kernel/compat.h.
lowlat-exports = $(shell grep -qsw $(1) $(objtree)/Module.symvers && echo -DLOWLAT_HAVE_$(2))
ccflags-y += $(call lowlat-exports,rcu_momentary_eqs,RCU_MOMENTARY_EQS)
ccflags-y += $(call lowlat-exports,rcu_momentary_dyntick_idle,RCU_MOMENTARY_DYNTICK_IDLE)
