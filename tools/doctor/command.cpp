// SPDX-License-Identifier: MIT
#include "tools/doctor/command.hpp"

#include "common/util/failure.hpp"
#include "common/util/file.hpp"
#include "tools/ctl/daemon_client.hpp"
#include "tools/doctor/input.hpp"
#include "tools/doctor/live.hpp"
#include "tools/doctor/live_channels.hpp"
#include "tools/doctor/render.hpp"

#include <algorithm>
#include <sys/stat.h>

namespace lowlat {
namespace {

using doctor::Case;
using doctor::Finding;

Case examine(const std::string &source, doctor::Host host) {
    doctor::Diagnosis diagnosis = doctor::diagnose(host);
    return {source, std::move(host), std::move(diagnosis)};
}

// Doctor needs no lowlatd, but only that knows how its channels drive their NICs.
std::vector<ChannelInfo> channels_if_any() {
    try {
        return DaemonClient().call<std::vector<ChannelInfo>>("ListChannels");
    } catch (const Failure &) {
        return {};
    }
}

Case examine_this_host() {
    Case here = examine("this host", doctor::read_live({}, doctor::real_probes()));
    doctor::check_channels(channels_if_any(), here.diagnosis);
    return here;
}

std::vector<Case> examine_all(const std::vector<std::string> &files) {
    if (files.empty())
        return {examine_this_host()};
    std::vector<Case> cases;
    for (const std::string &path : files) {
        const std::string source = path == "-" ? "standard input" : printable(path);
        const std::string bytes = path == "-" ? read_standard_input(doctor::most_input_bytes)
                                              : read_file(path, doctor::most_input_bytes);
        try {
            cases.push_back(examine(source, doctor::parse_input(bytes)));
        } catch (const Failure &failure) {
            throw Failure(failure.cause(), "cannot read {}: {}", source, failure.what());
        }
    }
    return cases;
}

// `doctor --save lspci.txt` is an easy slip, and must not cost anyone their listing.
void save_snapshot(const std::string &path, const doctor::Host &host) {
    const sys::Files files;
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size != 0 &&
        !doctor::is_snapshot(files.bytes(path, 4096).value_or("")))
        throw Failure(Cause::invalid,
                      "--save: {} exists and is not a snapshot; give another name, or remove it",
                      quote(path));
    const bool special = lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
    const std::string text = doctor::write_snapshot(host);
    if (const int error = special ? files.write(path, text) : files.replace(path, text); error != 0)
        throw Failure(Cause::failed, "cannot write {}: {}", quote(path), describe_errno(error));
}

bool was_live(const Case &one) { return one.host.system.has_value(); }

// Each against the first.
std::vector<Finding> compare_snapshots(const std::vector<Case> &cases) {
    std::vector<Finding> differences;
    const auto first = std::ranges::find_if(cases, was_live);
    for (auto other = first; other != cases.end(); ++other)
        if (other != first)
            std::ranges::move(doctor::compare(*first, *other), std::back_inserter(differences));
    return differences;
}

std::string render(const std::vector<Case> &cases, const std::vector<Finding> &differences) {
    std::string text;
    for (const Case &one : cases)
        text += (text.empty() ? "" : "\n") + doctor::render_case(one);
    if (std::ranges::count_if(cases, was_live) > 1)
        text += fmt::format("\nBetween the hosts:{}\n{}", differences.empty() ? " they agree." : "",
                            doctor::render_findings(differences));
    return text;
}

bool any_fault(const std::vector<Finding> &findings) {
    return std::ranges::any_of(findings, [](const Finding &finding) {
        return finding.severity != doctor::Severity::info;
    });
}

} // namespace

int run_doctor(const DoctorArguments &arguments) {
    if (arguments.save && arguments.files.size() > 1)
        throw Failure(Cause::invalid, "--save: a snapshot holds one host; give one FILE, or none");
    const std::vector<Case> cases = examine_all(arguments.files);
    if (arguments.save == "" || arguments.save == "-") {
        fmt::print("{}", doctor::write_snapshot(cases.front().host));
        return 0;
    }
    if (arguments.save)
        save_snapshot(*arguments.save, cases.front().host);

    const std::vector<Finding> differences = compare_snapshots(cases);
    fmt::print("{}", arguments.json ? doctor_json(cases, differences) : render(cases, differences));
    const bool faulty = std::ranges::any_of(
        cases, [](const Case &one) { return any_fault(one.diagnosis.findings); });
    return faulty || any_fault(differences) ? 1 : 0;
}

} // namespace lowlat
