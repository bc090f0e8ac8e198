// SPDX-License-Identifier: MIT
// What was asked of a channel. The module keeps it as a note, so a restarted lowlatd has it back.
#pragma once

#include "common/config/settings.hpp"
#include "common/report/observed.hpp"

namespace lowlat {

struct Wanted {
    // For programmed_generation: the peer knows a channel that this one replaced.
    static constexpr uint32_t earlier_channel = UINT32_MAX;

    Settings settings;
    std::string device; // once bound, so that a guess is not made again among other devices
    std::string file;   // empty if it was added by hand
    std::optional<Peer> connected;      // by `channel connect`; it overrides the settings' peer
    uint32_t programmed_generation = 0; // the one whose QP number and rkey the peer was given

    [[nodiscard]] const std::optional<Peer> &peer() const {
        return connected ? connected : settings.peer;
    }

    [[nodiscard]] std::string to_note() const;
    static Wanted from_note(const std::string &note);

    // For a channel whose note cannot be read: leave it as it is, for root alone.
    static Wanted from_engine(const Observed &channel);

    bool operator==(const Wanted &) const = default;
};

} // namespace lowlat
