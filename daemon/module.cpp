// SPDX-License-Identifier: MIT
#include "daemon/module.hpp"

#include "common/host/module_advice.hpp"
#include "common/util/failure.hpp"
#include "daemon/log.hpp"

#include <libkmod.h>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

namespace lowlat {
namespace {

// Its functions return 0 or an errno value.
class Module {
public:
    explicit Module(const char *name) {
        kmod_module *found = nullptr;
        if (!context_ || kmod_module_new_from_name(context_.get(), name, &found) < 0)
            throw std::bad_alloc();
        module_.reset(found);
        kmod_set_log_priority(context_.get(), 0);
    }

    [[nodiscard]] bool is_loaded() const { return kmod_module_get_initstate(module_.get()) >= 0; }

    int load() {
        if (is_loaded())
            return 0;
        if (kmod_module_get_path(module_.get()) == nullptr)
            return ENOPKG;
        return std::abs(
            kmod_module_probe_insert_module(module_.get(), 0, nullptr, nullptr, nullptr, nullptr));
    }

    int unload() { return -kmod_module_remove_module(module_.get(), 0); }

private:
    Handle<kmod_ctx, kmod_unref> context_{kmod_new(nullptr, nullptr)};
    Handle<kmod_module, kmod_module_unref> module_;
};

[[noreturn]] void fail_unprivileged() {
    throw Failure(Cause::denied, "only root may drive the lowlat module; start lowlatd with: "
                                 "sudo systemctl start lowlatd");
}

} // namespace

bool module_is_loaded() { return Module("lowlat").is_loaded(); }

void load_module() {
    if (geteuid() != 0)
        fail_unprivileged();
    // rdma-core needs it to list devices. Without it there are none, which a channel will say.
    Module("ib_uverbs").load();
    if (const int error = Module("lowlat").load(); error != 0) {
        utsname system{};
        uname(&system);
        throw Failure(Cause::failed,
                      "{}; or do without it, by configuring a channel with engine = \"user\"",
                      explain_load_failure(error, system.release, "/"));
    }
}

void unload_module() {
    // It may not be loaded. If it is in use, so is the other, which says so.
    Module("lowlat_mlx5").unload();
    if (const int error = Module("lowlat").unload(); error != 0)
        throw Failure(Cause::busy,
                      "the module stays loaded ({}); end the applications that were attached, then "
                      "run: sudo rmmod lowlat",
                      describe_errno(error));
}

Fd open_module() {
    load_module();
    Fd device(open(LOWLAT_DEVICE_PATH, O_RDWR | O_CLOEXEC));
    lowlat_ioc_version version{};
    if (!device || ioctl(device.get(), LOWLAT_IOC_VERSION, &version) != 0) {
        const int number = errno;
        if (number == EPERM || number == EACCES)
            fail_unprivileged();
        throw Failure(Cause::failed,
                      "cannot use " LOWLAT_DEVICE_PATH ": {}; reload the module with: sudo "
                      "modprobe -r lowlat && sudo modprobe lowlat",
                      describe_errno(number));
    }
    if (const auto remark = check_module_version(version))
        log("{}", *remark);
    return device;
}

} // namespace lowlat
