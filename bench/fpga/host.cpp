// SPDX-License-Identifier: MIT
#include "bench/fpga/host.hpp"

#include "model/handle.hpp"
#include "model/report.hpp"
#include "model/settings.hpp"

#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <filesystem>
#include <spawn.h>
#include <sstream>
#include <sys/wait.h>

namespace lowlat::fpga {
namespace {

// The one beside this program, so that a build tree works; otherwise the one on PATH.
std::string local_lowlatctl() {
    std::error_code error;
    const auto beside =
        std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("lowlatctl");
    return !error && std::filesystem::exists(beside) ? beside.string() : "lowlatctl";
}

std::string output_of(std::vector<std::string> command) {
    std::vector<char *> argv(command.size() + 1);
    std::ranges::transform(command, argv.begin(), [](std::string &word) { return word.data(); });

    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
        throw Failure(Cause::failed, "cannot make a pipe: {}", describe_errno(errno));
    const Fd reader(ends[0]);
    pid_t child = 0;
    {
        const Fd writer(ends[1]);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        const Handle<posix_spawn_file_actions_t, posix_spawn_file_actions_destroy> owner(&actions);
        posix_spawn_file_actions_adddup2(&actions, writer.get(), STDOUT_FILENO);
        if (const int error =
                posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ))
            throw Failure(Cause::failed, "cannot run {}: {}", quote(command[0]),
                          describe_errno(error));
    }

    std::string output;
    std::array<char, 4096> block{};
    for (ssize_t size = 0; (size = read(reader.get(), block.data(), block.size())) > 0;)
        output.append(block.data(), static_cast<size_t>(size));
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0)
        throw Failure(Cause::failed, "this failed: {}", fmt::join(command, " "));
    return output;
}

} // namespace

Host::Host(std::string channel, const std::string &via) : channel_(std::move(channel)) {
    // This also keeps it a plain word for a remote shell.
    check_channel_name(channel_);
    std::istringstream words(via);
    for (std::string word; words >> word;)
        command_.push_back(word);
    command_.push_back(command_.empty() ? local_lowlatctl() : "lowlatctl");
}

std::string Host::lowlatctl(const std::vector<std::string> &arguments) const {
    auto command = command_;
    command.insert(command.end(), arguments.begin(), arguments.end());
    return output_of(std::move(command));
}

std::pair<Target, std::string> Host::read_target() const {
    const auto info =
        Json::parse(lowlatctl({"channel", "show", channel_, "--json"})).get<ChannelInfo>();
    if (info.wire != "hsb")
        throw Failure(Cause::invalid, "channel '{}' is on the {} wire; an FPGA needs hsb", channel_,
                      info.wire);
    const auto address = Address::parse(info.gid.value_or(""));
    if (!info.qpn || !address)
        throw Failure(Cause::failed, "channel '{}' is {}: {}", channel_, info.state,
                      info.detail.value_or("its device has no address"));
    if (!info.rkey)
        throw Failure(Cause::denied,
                      "permission denied: the rkey of channel '{}' is hidden from "
                      "you; run the command again with sudo",
                      channel_);
    return {{*address, *info.qpn, *info.rkey, info.base.value_or(0), info.slots, info.stride,
             info.slot_size},
            info.device.value_or("")};
}

void Host::connect(const Address &address, uint32_t qpn) const {
    (void)lowlatctl(
        {"channel", "connect", channel_, "--peer", address.text(), "--qpn", std::to_string(qpn)});
}

} // namespace lowlat::fpga
