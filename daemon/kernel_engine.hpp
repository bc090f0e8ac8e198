// SPDX-License-Identifier: MIT
// lowlat.ko, through its ioctls and its netlink family.
#pragma once

#include "daemon/engine.hpp"
#include "daemon/netlink.hpp"
#include "user/old_memory.hpp"

#include <lowlat/abi/ioctl.h>

#include <map>

namespace lowlat {

class KernelEngine final : public Engine {
public:
    KernelEngine();

    void create(const std::string &name, const lowlat_settings &settings, const std::string &device,
                const std::string &note) override;
    void bind(const Observed &channel, const std::string &device) override;
    void connect(const std::string &name, const std::optional<lowlat_path> &path) override;
    void set_packet_sizes(const std::string &name, lowlat_packet_sizes sizes) override;
    void retune(const std::string &name, const lowlat_settings &settings) override;
    void start_run(const std::string &name) override;
    std::vector<lowlat_miss> misses(const std::string &name) override;
    Attachment tap(const std::string &name, uint32_t snap_length) override;
    void set_fallback(const std::string &name, const std::optional<lowlat_fallback> &rule) override;
    void set_standby(const std::string &name, bool waits) override;
    void set_route(const std::string &name, const lowlat_path &path) override;
    std::optional<std::vector<lowlat_address>> destinations(const std::string &name) override;
    void join(const std::string &name, const lowlat_address &group) override;
    void set_note(const std::string &name, const std::string &note) override;
    void remove(const std::string &name) override;
    Attachment attach(const Observed &channel, const lowlat_holder &holder, uint32_t flags,
                      uint32_t worker) override;

    std::vector<Observed> observe() override;
    Observed observe(const std::string &name) override;

    bool read_events(const Listener &listener) override;
    [[nodiscard]] int event_fd() const override { return events_.fd(); }

private:
    // If the module refuses, this throws a Failure that gives its reason.
    void ask(const NetlinkMessage &request, const char *action, const std::string &name,
             const NetlinkSocket::Reader &read = {});
    // For a command that an older module lacks.
    void ask_if_known(const NetlinkMessage &request, const char *action, const std::string &name,
                      const NetlinkSocket::Reader &read = {});
    [[nodiscard]] Needs measure(const lowlat_settings &settings) const override;
    [[nodiscard]] std::string_view memory_advice() const override;

    // Both return the ioctl's result, or a negative errno value.
    template <typename Request> int call(unsigned long command, Request &request) const;
    [[nodiscard]] int bind_fresh_memory(const Observed &channel, const std::string &device);

    [[nodiscard]] Fd memory_of(const std::string &name) const;
    [[nodiscard]] NetlinkMessage message(lowlat_command command, int flags = 0) const;
    [[nodiscard]] NetlinkMessage message(lowlat_command command, const std::string &name) const;

    Fd device_;
    NetlinkSocket requests_;
    NetlinkSocket events_;
    int family_;
    std::map<std::string, OldMemory> old_memories_;
};

} // namespace lowlat
