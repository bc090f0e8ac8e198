// SPDX-License-Identifier: MIT
#include "daemon/wanted.hpp"

#include <nlohmann/json.hpp>

namespace lowlat {

constexpr int note_version = 1;

std::string Wanted::to_note() const {
    return Json{{"version", note_version},
                {"settings", settings.to_words()},
                {"device", device},
                {"file", file},
                {"connected", connected ? connected->to_words() : Words{}},
                {"programmed_generation", programmed_generation}}
        .dump();
}

Wanted Wanted::from_note(const std::string &note) {
    const Json json = Json::parse(note);
    if (json.at("version") != note_version)
        throw Failure(Cause::failed, "its note has version {}, not {}", json.at("version").dump(),
                      note_version);
    return {.settings = Settings::from_words(json.at("settings").get<Words>()),
            .device = json.at("device").get<std::string>(),
            .file = json.at("file").get<std::string>(),
            .connected = Peer::from_words(json.at("connected").get<Words>()),
            .programmed_generation = json.at("programmed_generation").get<uint32_t>()};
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
    settings.reflect = (channel.settings.flags & LOWLAT_SETTING_REFLECT) != 0;
    settings.metadata = (channel.settings.flags & LOWLAT_SETTING_METADATA) != 0;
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
