/* SPDX-License-Identifier: GPL-2.0 */
/* Tracepoints. While one is off, it is a no-op instruction on a path that frames do not take. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM lowlat

#if !defined(LOWLAT_TRACEPOINTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define LOWLAT_TRACEPOINTS_H

#include <linux/tracepoint.h>
#include <lowlat/abi/netlink.h>

TRACE_DEFINE_ENUM(LOWLAT_STATE_DOWN);
TRACE_DEFINE_ENUM(LOWLAT_STATE_READY);
TRACE_DEFINE_ENUM(LOWLAT_STATE_UP);
TRACE_DEFINE_ENUM(LOWLAT_STATE_FAILED);
TRACE_DEFINE_ENUM(LOWLAT_STATE_REMOVED);

TRACE_EVENT(lowlat_state,
	    TP_PROTO(const char *name, u32 state, u32 generation),
	    TP_ARGS(name, state, generation),
	    TP_STRUCT__entry(__array(char, name, LOWLAT_NAME_SIZE)
			     __field(u32, state)
			     __field(u32, generation)),
	    TP_fast_assign(strscpy(__entry->name, name, LOWLAT_NAME_SIZE);
			   __entry->state = state;
			   __entry->generation = generation;),
	    TP_printk("channel=%s state=%s generation=%u", __entry->name,
		      __print_symbolic(__entry->state,
				       { LOWLAT_STATE_DOWN, "down" },
				       { LOWLAT_STATE_READY, "ready" },
				       { LOWLAT_STATE_UP, "up" },
				       { LOWLAT_STATE_FAILED, "failed" },
				       { LOWLAT_STATE_REMOVED, "removed" }),
		      __entry->generation));

TRACE_EVENT(lowlat_reset,
	    TP_PROTO(const char *name, u32 fault, u32 status, u32 vendor_error),
	    TP_ARGS(name, fault, status, vendor_error),
	    TP_STRUCT__entry(__array(char, name, LOWLAT_NAME_SIZE)
			     __field(u32, fault)
			     __field(u32, status)
			     __field(u32, vendor_error)),
	    TP_fast_assign(strscpy(__entry->name, name, LOWLAT_NAME_SIZE);
			   __entry->fault = fault;
			   __entry->status = status;
			   __entry->vendor_error = vendor_error;),
	    TP_printk("channel=%s fault=%u status=%u vendor_error=%#x", __entry->name,
		      __entry->fault, __entry->status, __entry->vendor_error));

TRACE_EVENT(lowlat_miss,
	    TP_PROTO(const char *name, u32 count, u64 total),
	    TP_ARGS(name, count, total),
	    TP_STRUCT__entry(__array(char, name, LOWLAT_NAME_SIZE)
			     __field(u32, count)
			     __field(u64, total)),
	    TP_fast_assign(strscpy(__entry->name, name, LOWLAT_NAME_SIZE);
			   __entry->count = count;
			   __entry->total = total;),
	    TP_printk("channel=%s count=%u total=%llu", __entry->name, __entry->count,
		      __entry->total));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH	.
#define TRACE_INCLUDE_FILE	tracepoints
#include <trace/define_trace.h>
