/* SPDX-License-Identifier: MIT */
/*
 * What both pollers serve: a channel that gets one piece of work, a send or a completion. The
 * model supplies the words WORK and ARMED, which is kick_wanted or the NIC's request for an event,
 * and the plain data ENGINE.
 */
bool is_served;

inline lowlat_engine_poll() {
    atomic { use_plain(ENGINE); load(WORK, found); is_served = is_served || found; found = 0 }
}

/* Sets found if there is work. */
inline lowlat_engine_park() {
    atomic { use_plain(ENGINE); store(ARMED, 1) };
    full_fence(E_engine); /* for a completion, the device promises as much of nic_arm() */
    atomic { load(WORK, found); found = found && !is_served }
}

inline lowlat_engine_resume() { store(ARMED, 0) }

/* Sets found if a kick or an event must follow. */
inline give_work() {
    store(WORK, 1);
    full_fence(E_client_send); /* or the device's */
    load(ARMED, found)
}
