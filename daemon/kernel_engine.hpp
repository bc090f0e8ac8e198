// SPDX-License-Identifier: MIT
// lowlat.ko, through its ioctls and its netlink family.
#pragma once

#include "daemon/netlink.hpp"
#include "daemon/observed.hpp"

#include <lowlat/abi/ioctl.h>

namespace lowlat {

struct Attachment {
    Fd memory;
    Fd lease; // also the notify and kick descriptors
};

class KernelEngine {
public:
    using StateReader =
        std::function<void(const std::string &name, uint32_t state, uint32_t generation)>;

    KernelEngine();

    // With no device, the channel starts down.
    void create(const std::string &name, const lowlat_settings &settings, const std::string &device,
                const std::string &note);
    // Throws if create() is bound to fail, even once `replaced` has gone.
    void check_replacement(const Observed &replaced, const lowlat_settings &settings) const;
    void bind(const Observed &channel, const std::string &device);
    void connect(const std::string &name, const std::optional<lowlat_path> &path);
    void set_note(const std::string &name, const std::string &note);
    void remove(const std::string &name);
    Attachment attach(const Observed &channel, const lowlat_holder &holder, uint32_t flags);

    std::vector<Observed> observe();
    Observed observe(const std::string &name);

    // Reads what made event_fd() readable. Returns false if some events were lost.
    bool read_events(const StateReader &on_state);
    [[nodiscard]] int event_fd() const { return events_.fd(); }

private:
    // Both return the ioctl's result, or a negative errno value.
    template <typename Request> int call(unsigned long command, Request &request) const;
    [[nodiscard]] int bind_fresh_memory(const Observed &channel, const std::string &device) const;

    [[nodiscard]] lowlat_ioc_measure measure(const std::string &name,
                                             const lowlat_settings &settings) const;
    [[nodiscard]] Fd memory_of(const std::string &name) const;
    [[nodiscard]] NetlinkMessage message(lowlat_command command, int flags = 0) const;
    [[nodiscard]] NetlinkMessage message(lowlat_command command, const std::string &name) const;

    Fd device_;
    NetlinkSocket requests_;
    NetlinkSocket events_;
    int family_;
};

} // namespace lowlat
