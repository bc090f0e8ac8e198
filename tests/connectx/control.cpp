// SPDX-License-Identifier: MIT
#include "tests/connectx/control.hpp"

#include <sstream>

namespace lowlat::connectx {
namespace {

// One field to a line, which a shell can read without starting jq.
std::string counts_as_json(const Counts &counts) {
    const auto fields = {std::pair("sends", counts.sends),
                         {"doorbells", counts.doorbells},
                         {"stray_doorbells", counts.stray_doorbells},
                         {"blueflames", counts.blueflames},
                         {"wqe_reads", counts.wqe_reads},
                         {"payload_reads", counts.payload_reads},
                         {"receives", counts.receives},
                         {"payload_writes", counts.payload_writes},
                         {"cqe_writes", counts.cqe_writes},
                         {"dropped", counts.dropped}};
    std::string json = "{\n";
    for (const auto &[name, value] : fields)
        json += fmt::format("  \"{}\": {},\n", name, value);
    const auto &offset = counts.blueflame_register;
    return json + fmt::format("  \"blueflame_register\": {}\n}}\n",
                              offset ? std::to_string(*offset) : "null");
}

std::string objects_as_json(const Objects &objects) {
    return fmt::format("{{\n  \"qps\": {},\n  \"cqs\": {},\n  \"pds\": {}\n}}\n",
                       objects.qps.size(), objects.cqs.size(), objects.pds.size());
}

} // namespace

std::string answer_request(Card &card, const std::string &request) {
    std::istringstream words(request);
    std::string verb;
    std::string argument;
    words >> verb >> argument;
    const auto number = [&] { return static_cast<uint32_t>(std::stoul(argument, nullptr, 0)); };

    if (verb == "counts")
        return counts_as_json(find(card.counts, number(), "count for QP"));
    if (verb == "objects")
        return objects_as_json(card.objects);
    if (verb == "failed-command")
        return card.failed_command ? fmt::format("{:#x}\n", *card.failed_command) : "";

    if (verb == "cable" && (argument == "in" || argument == "out")) {
        card.cable_plugged = argument == "in";
        announce_link(card);
    } else if (verb == "combining" && (argument == "on" || argument == "off")) {
        card.cpu_combines_writes = argument == "on";
    } else if (verb == "sends-to-self" && (argument == "on" || argument == "off")) {
        card.loses_sends_to_self = argument == "off";
    } else if (verb == "forgive-keys" && (argument == "on" || argument == "off")) {
        card.forgives_lost_keys = argument == "on";
    } else if (verb == "crash") {
        crash(card);
    } else if (verb == "fail-command") {
        card.commands_until_failure = number();
        card.failed_command.reset();
    } else if (verb == "spare-command") {
        card.spared_command = number();
    } else if (verb == "break-qp" || verb == "accuse-qp") {
        if (verb == "break-qp")
            card.objects.qp(number()).state = QueuePair::State::error;
        raise_event(card, eqe::qp_catastrophe, eqe::number, number());
    } else {
        throw Fault("the unknown request '{}'", request);
    }
    return "";
}

} // namespace lowlat::connectx
