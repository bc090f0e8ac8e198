// SPDX-License-Identifier: MIT
// Fails each allocation, and each copy to or from user space, of each set-up request in turn.
// Unloading the module, and kmemleak, then show what leaked.
#include "common/config/settings.hpp"
#include "tests/faults/module.hpp"
#include "tests/faults/programs.hpp"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <linux/netlink.h>
#include <sys/syscall.h>

namespace lowlat::test {
namespace {

using Action = std::function<int()>;

const std::string failing_channel = "failing"; // NOLINT(cert-err58-cpp)

// ENFILE is for a socket that Soft-RoCE could not have, and ENOMSG for a lost answer.
constexpr std::array shortages = {ENOMEM, EFAULT, ENOBUFS, ENFILE, ENOMSG};

class Injector {
public:
    // Returns whether the action came as far as its nth allocation.
    bool fail(unsigned nth, const Action &action, int &result) const {
        std::array<char, 16> left{};
        set(nth);
        result = action();
        const ssize_t size = pread(file_.get(), left.data(), left.size(), 0);
        set(0);
        // The fault may have struck that very read.
        return size > 0 && left[0] == '0';
    }

private:
    void set(unsigned nth) const {
        const std::string text = std::to_string(nth);
        while (write(file_.get(), text.data(), text.size()) < 0)
            require(errno == EFAULT, "cannot inject faults");
    }

    Fd file_{check_call(open("/proc/thread-self/fail-nth", O_RDWR), "fail-nth")};
};

// `prepare` gives the action a fresh start. `is_untouched` looks at what a failure left.
void fail_each(const std::string &what, const std::function<void()> &prepare, const Action &action,
               const std::function<bool()> &is_untouched = {}) {
    const Injector injector;
    unsigned refusals = 0;
    unsigned nth = 1;
    for (int result = 0;; nth++) {
        prepare();
        if (!injector.fail(nth, action, result)) {
            require(result >= 0, "{} fails with no fault: {}", what, describe_errno(-result));
            break;
        }
        if (result >= 0)
            continue;
        refusals++;
        require(std::ranges::count(shortages, -result) != 0, "{}, with fault {}: {}", what, nth,
                describe_errno(-result));
        require(!is_untouched || is_untouched(), "{}, with fault {}, left something", what, nth);
        // A request whose answer was lost may have been carried out.
        require(result == -ENOMSG || action() >= 0, "{} fails again after fault {}", what, nth);
    }
    require(refusals != 0, "no fault stopped {}", what);
    fmt::print("{}: {} faults, {} refusals\n", what, nth - 1, refusals);
    (void)std::fflush(stdout);
}

class Requests {
public:
    void fail_all() {
        for (const uint32_t wire :
             {LOWLAT_WIRE_LOOP, LOWLAT_WIRE_HSB, LOWLAT_WIRE_RC, LOWLAT_WIRE_UD})
            fail_each(
                fmt::format("create {}", wire_name(wire)), [&] { start(); },
                [&] { return create(wire, wire == LOWLAT_WIRE_LOOP ? "" : guest_device()); },
                [&] { return !module_.has(failing_channel); });
        fail_ioctls();
        fail_commands();
        start();
    }

private:
    void start(uint32_t wire = 0, const std::string &device = guest_device()) {
        given_ = Fd();
        module_.remove(failing_channel);
        memory_ = Memfd::create(failing_channel, small_memory);
        fresh_ = Memfd::create(failing_channel, small_memory);
        require(wire == 0 || create(wire, device) == 0, "cannot make a channel");
    }

    int create(uint32_t wire, const std::string &device) {
        const auto request = create_request(failing_channel, wire, device, memory_);
        return module_.call(LOWLAT_IOC_CREATE, &request);
    }

    int bind(const std::string &device, const Memfd &memory) {
        auto request = request_for<lowlat_ioc_bind>(failing_channel);
        device.copy(request.device, device.size());
        request.memory = describe(memory);
        request.port = 1;
        return module_.call(LOWLAT_IOC_BIND, &request);
    }

    int take(unsigned long command, const auto &request) {
        const int fd = module_.call(command, &request);
        given_ = Fd(fd);
        return fd;
    }

    // Through a new mapping, as lowlatd does, which needs page tables.
    int attach() {
        auto request = request_for<lowlat_ioc_attach>(failing_channel);
        request.memory = describe(fresh_);
        return take(LOWLAT_IOC_ATTACH, request);
    }

    void fail_ioctls() {
        const auto with_device = [&] { start(LOWLAT_WIRE_HSB); };
        fail_each(
            "bind a device", [&] { start(LOWLAT_WIRE_HSB, ""); },
            [&] { return bind(guest_device(), memory_); });
        fail_each("bind fresh memory", with_device, [&] { return bind("", fresh_); });
        fail_each(
            "attach",
            [&] {
                with_device();
                fresh_ = Memfd::map(memory_.share());
            },
            [&] { return attach(); });
        fail_each("tap", with_device, [&] {
            auto request = request_for<lowlat_ioc_tap>(failing_channel);
            request.snap_length = 64;
            return take(LOWLAT_IOC_TAP, request);
        });
        fail_each("get the memory", with_device, [&] {
            return take(LOWLAT_IOC_GET_MEMORY, request_for<lowlat_ioc_get_memory>(failing_channel));
        });
    }

    void fail_command(const char *what, uint32_t wire, const NetlinkRequest &request) {
        fail_each(
            what, [&] { start(wire); }, [&] { return module_.ask(request); });
    }

    void fail_commands() {
        const auto on = [&](uint8_t command) { return module_.request(command, failing_channel); };
        for (const uint32_t wire : {LOWLAT_WIRE_HSB, LOWLAT_WIRE_RC, LOWLAT_WIRE_UD})
            fail_command("connect", wire,
                         on(LOWLAT_CMD_CONNECT).add_value(LOWLAT_A_PATH, some_path()));
        fail_command("set a route", LOWLAT_WIRE_UD,
                     on(LOWLAT_CMD_SET_ROUTE).add_value(LOWLAT_A_PATH, some_path()));
        fail_command("join", LOWLAT_WIRE_UD,
                     on(LOWLAT_CMD_JOIN).add_value(LOWLAT_A_ADDRESS, some_group()));
        fail_command("set the note", LOWLAT_WIRE_UD,
                     on(LOWLAT_CMD_SET_NOTE).add_text(LOWLAT_A_NOTE, "new"));
        const auto retune =
            on(LOWLAT_CMD_RETUNE).add_value(LOWLAT_A_SETTINGS, settings_with_deadline());
        fail_command("move to another CPU", LOWLAT_WIRE_HSB, retune);
        fail_each(
            "set a fallback",
            [&] {
                start(LOWLAT_WIRE_HSB);
                require(module_.ask(retune) == 0, "cannot set a deadline");
            },
            [&] {
                return module_.ask(
                    on(LOWLAT_CMD_SET_FALLBACK).add_value(LOWLAT_A_FALLBACK, some_fallback()));
            });
        fail_command("get the misses", LOWLAT_WIRE_HSB, on(LOWLAT_CMD_GET_MISSES));
        fail_command("get", LOWLAT_WIRE_HSB, on(LOWLAT_CMD_GET));
        fail_command("dump", LOWLAT_WIRE_HSB, module_.request(LOWLAT_CMD_GET, NLM_F_DUMP));
        fail_command("remove", LOWLAT_WIRE_HSB, on(LOWLAT_CMD_REMOVE));
    }

    Module module_;
    Memfd memory_ = Memfd::create(failing_channel, small_memory);
    Memfd fresh_ = Memfd::create(failing_channel, small_memory);
    Fd given_;
};

} // namespace

void fail_allocations(const Arguments &arguments) {
    Requests().fail_all();

    const Fd file(check_call(open(arguments.at(0).c_str(), O_RDONLY), "opening the module"));
    fail_each(
        "load", [] { syscall(SYS_delete_module, "lowlat", O_NONBLOCK); },
        [&] { return syscall(SYS_finit_module, file.get(), "", 0) == 0 ? 0 : -errno; },
        [] { return !std::filesystem::exists(LOWLAT_DEVICE_PATH); });
}

} // namespace lowlat::test
