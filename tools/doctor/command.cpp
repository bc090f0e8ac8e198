// SPDX-License-Identifier: MIT
#include "tools/doctor/command.hpp"

#include "common/util/failure.hpp"
#include "common/util/file.hpp"
#include "tools/ctl/daemon_client.hpp"
#include "tools/doctor/input.hpp"
#include "tools/doctor/live.hpp"
#include "tools/doctor/live_channels.hpp"
#include "tools/doctor/live_samples.hpp"
#include "tools/doctor/render.hpp"
#include "tools/doctor/text.hpp"

#include <algorithm>
#include <sys/stat.h>

namespace lowlat {
namespace {

using doctor::Case;
using doctor::Finding;

Case examine(doctor::SourcedHost found) {
    doctor::Diagnosis diagnosis = doctor::diagnose(found.host);
    return {std::move(found.sources), std::move(found.host), std::move(diagnosis)};
}

// Doctor needs no lowlatd, but only that knows how its channels drive their NICs.
std::vector<ChannelInfo> channels_if_any() {
    try {
        return DaemonClient().call<std::vector<ChannelInfo>>("ListChannels");
    } catch (const Failure &) {
        return {};
    }
}

Case examine_this_host(const DoctorArguments &arguments) {
    doctor::Host host = doctor::read_live({}, doctor::real_probes());
    const std::vector<ChannelInfo> channels = channels_if_any();
    if (arguments.budget_ns != 0) {
        std::set<uint32_t> attached;
        for (const ChannelInfo &channel : channels)
            for (const Holder &holder : channel.holders)
                attached.insert(holder.pid);
        doctor::take_samples(arguments.cpus, attached, host);
        if (!host.ports.empty() && std::ranges::none_of(channels, [](const ChannelInfo &channel) {
                return channel.wire == "hsb" && channel.datapath;
            }))
            host.unseen.emplace_back("Whether BlueFlame works: only an hsb channel tests it.");
    }
    Case here = examine({{{"this host"}}, std::move(host)});
    doctor::check_channels(channels, here.diagnosis);
    return here;
}

std::vector<doctor::SourcedHost> read_path(const std::string &path) {
    const std::string name = path == "-" ? "standard input" : doctor::printable_path(path);
    try {
        return doctor::read_hosts(name, path == "-" ? read_standard_input(doctor::most_input_bytes)
                                                    : read_file(path, doctor::most_input_bytes));
    } catch (const Failure &failure) {
        // read_file() has named the file already, but with its accents escaped.
        const std::string lead =
            fmt::format("cannot read {}: ", path == "-" ? name : printable(path));
        std::string_view reason = failure.what();
        reason.remove_prefix(reason.starts_with(lead) ? lead.size() : 0);
        throw Failure(failure.cause(), "cannot read {}: {}", name, reason);
    }
}

std::vector<Case> examine_all(const DoctorArguments &arguments) {
    if (arguments.files.empty())
        return {examine_this_host(arguments)};
    std::vector<doctor::SourcedHost> hosts;
    for (const std::string &path : arguments.files)
        std::ranges::move(read_path(path), std::back_inserter(hosts));
    if (!arguments.separate && arguments.files.size() > 1)
        hosts = doctor::join_hosts(std::move(hosts));
    std::vector<Case> cases;
    cases.reserve(hosts.size());
    for (doctor::SourcedHost &host : hosts)
        cases.push_back(examine(std::move(host)));
    return cases;
}

// `doctor --save lspci.txt` is an easy slip, and must not cost anyone their listing.
void save_snapshot(const std::string &path, const doctor::Host &host) {
    const sys::Files files;
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size != 0 &&
        !doctor::is_snapshot(files.bytes(path, 4096).value_or("")))
        throw Failure(Cause::invalid,
                      "--save: '{}' exists and is not a snapshot; give another name, or remove it",
                      doctor::printable_path(path));
    const bool special = lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
    const std::string text = doctor::write_snapshot(host);
    if (const int error = special ? files.write(path, text) : files.replace(path, text); error != 0)
        throw Failure(Cause::failed, "cannot write '{}': {}", doctor::printable_path(path),
                      describe_errno(error));
}

std::string render(const std::vector<Case> &cases,
                   const std::optional<std::vector<Finding>> &differences,
                   const std::optional<doctor::BudgetAnswer> &budget) {
    std::string text;
    for (const Case &one : cases)
        text += (text.empty() ? "" : "\n") + doctor::render_case(one);
    if (differences)
        text +=
            fmt::format("\nBetween the hosts:{}\n{}", differences->empty() ? " they agree." : "",
                        doctor::render_findings(*differences));
    return budget ? text + doctor::render_budget(*budget) : text;
}

bool any_fault(const std::vector<Finding> &findings) {
    return std::ranges::any_of(findings, [](const Finding &finding) {
        return finding.severity != doctor::Severity::info;
    });
}

} // namespace

int run_doctor(const DoctorArguments &arguments) {
    const std::vector<Case> cases = examine_all(arguments);
    if (cases.size() > 1 && (arguments.save || arguments.budget_ns != 0))
        throw Failure(Cause::invalid,
                      "{}: this is for one host, and the input seems to cover {}; "
                      "give the files of one, or none",
                      arguments.save ? "--save" : "--budget", cases.size());
    if (arguments.save == "" || arguments.save == "-") {
        fmt::print("{}", doctor::write_snapshot(cases.front().host));
        return 0;
    }
    if (arguments.save)
        save_snapshot(*arguments.save, cases.front().host);

    const auto compared = doctor::compare_hosts(cases);
    const std::vector<Finding> differences = compared.value_or(std::vector<Finding>());
    std::optional<doctor::BudgetAnswer> budget;
    if (arguments.budget_ns != 0)
        budget =
            doctor::judge_budget(cases.front().host, cases.front().diagnosis, arguments.budget_ns);
    fmt::print("{}", arguments.json ? doctor_json(cases, differences, budget)
                                    : render(cases, compared, budget));
    const bool faulty = std::ranges::any_of(
        cases, [](const Case &one) { return any_fault(one.diagnosis.findings); });
    const bool ruled_out = budget && budget->outlook == doctor::Outlook::no;
    return faulty || any_fault(differences) || ruled_out ? 1 : 0;
}

} // namespace lowlat
