// SPDX-License-Identifier: MIT
#include "daemon/wanted.hpp"

#include "common/host/rdma.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lowlat {

constexpr int note_version = 1;

bool Wanted::has_resources_for(const Settings &other) const {
    Settings renamed = settings;
    if (!device.empty() && other.device == device)
        renamed.device = device;
    return renamed.same_resources(other);
}

std::string Wanted::choose_among(const std::vector<std::string> &devices) const {
    const auto exists = [&](const std::string &name) {
        return std::ranges::count(devices, name) != 0;
    };
    const bool as_set = device.empty() || (!exists(device) && exists(settings.device));
    return choose_device(as_set ? settings.device : device, devices);
}

bool Wanted::needs_reprogramming(const Observed &channel) const {
    if (settings.meets_peer() || programmed_generation == channel.generation)
        return false;
    if (programmed_generation == 0 && !settings.board)
        return false;
    return is_on_loan() || lapse.generation != channel.generation ||
           channel.good_messages() <= lapse.good_messages;
}

void Wanted::follow_generation(const Observed &channel) {
    if (needs_reprogramming(channel) && lapse.generation != channel.generation)
        lapse = {channel.generation, channel.good_messages()};
}

std::string Wanted::to_note() const {
    return Json{{"version", note_version},
                {"settings", settings.to_words()},
                {"device", device},
                {"file", file},
                {"connected", connected ? connected->to_words() : Words{}},
                {"stand_in", stand_in ? stand_in->to_words() : Words{}},
                {"programmed_generation", programmed_generation},
                {"board_packet_size", board_packet_size},
                {"is_retuned", is_retuned},
                {"lapse_generation", lapse.generation},
                {"lapse_messages", lapse.good_messages}}
        .dump();
}

Wanted Wanted::from_note(const std::string &note) {
    const Json json = Json::parse(note);
    if (json.at("version") != note_version)
        throw Failure(Cause::failed, "its note has version {}, not {}", json.at("version").dump(),
                      note_version);
    return {
        .settings = Settings::from_words(json.at("settings").get<Words>()),
        .device = json.at("device").get<std::string>(),
        .file = json.at("file").get<std::string>(),
        .connected = Peer::from_words(json.at("connected").get<Words>()),
        // Release 0.1.0 wrote only those that are read with at().
        .stand_in = Peer::from_words(json.value("stand_in", Words{})),
        .programmed_generation = json.at("programmed_generation").get<uint32_t>(),
        .board_packet_size = json.value("board_packet_size", 0U),
        .is_retuned = json.value("is_retuned", false),
        .lapse = {json.value("lapse_generation", 0U), json.value("lapse_messages", uint64_t{0})}};
}

Wanted Wanted::from_engine(const Observed &channel) {
    Wanted wanted;
    Settings &settings = wanted.settings;
    settings.wire = static_cast<lowlat_wire>(channel.settings.wire);
    settings.device = channel.queue ? channel.queue->device : "";
    settings.slots = channel.settings.slots;
    settings.slot_size = channel.settings.slot_size;
    settings.cpu = channel.settings.cpu;
    settings.batch = channel.settings.batch;
    settings.idle_ns = channel.settings.idle_ns;
    settings.budget_ns = channel.settings.budget_ns;
    settings.deadline_ns = channel.settings.deadline_ns;
    settings.reflect = (channel.settings.flags & LOWLAT_SETTING_REFLECT) != 0;
    settings.metadata = (channel.settings.flags & LOWLAT_SETTING_METADATA) != 0;
    settings.stride = channel.settings.stride;
    settings.workers = std::max(channel.settings.workers, 1U);
    if (channel.settings.steer_length != 0)
        settings.steer = {channel.settings.steer_offset, channel.settings.steer_length};
    settings.numbering = numbering_of(channel.settings);
    settings.direct = direct_of(channel.settings);
    settings.user = "root";
    const auto &path = channel.path;
    if (!path)
        return wanted;
    settings.qkey = path->qkey;
    settings.traffic_class = path->traffic_class;
    if (path->peer_qpn != 0)
        settings.peer = {Address::from_bytes(path->peer_gid), path->peer_qpn, path->peer_psn};
    wanted.programmed_generation = channel.generation;
    return wanted;
}

} // namespace lowlat
