// SPDX-License-Identifier: MIT
#include "daemon/module.hpp"

#include "model/failure.hpp"

#include <libkmod.h>
#include <lowlat/abi/ioctl.h>

#include <fcntl.h>
#include <filesystem>
#include <sys/ioctl.h>
#include <sys/utsname.h>

namespace lowlat {
namespace {

// Returns 0 or an errno value. A module that is already there counts as loaded.
int load(const char *name) {
    const Handle<kmod_ctx, kmod_unref> context(kmod_new(nullptr, nullptr));
    kmod_module *found = nullptr;
    if (!context || kmod_module_new_from_name(context.get(), name, &found) < 0)
        return ENOMEM;
    const Handle<kmod_module, kmod_module_unref> module(found);
    kmod_set_log_priority(context.get(), 0);
    if (kmod_module_get_initstate(found) < 0 && kmod_module_get_path(found) == nullptr)
        return ENOPKG;
    return std::abs(kmod_module_probe_insert_module(found, 0, nullptr, nullptr, nullptr, nullptr));
}

[[noreturn]] void fail_unprivileged() {
    throw Failure(Cause::denied, "only root may drive the lowlat module; start lowlatd with: "
                                 "sudo systemctl start lowlatd");
}

[[noreturn]] void explain_load_failure(int number) {
    utsname system{};
    uname(&system);
    switch (number) {
    case ENOPKG:
        throw Failure(Cause::not_found,
                      "the lowlat module is not installed for Linux {0}; build it with: sudo dkms "
                      "autoinstall -k {0}",
                      system.release);
    case EKEYREJECTED:
    case ENOKEY:
        throw Failure(Cause::denied,
                      "Secure Boot rejected the lowlat module's signature; enrol DKMS's key, then "
                      "reboot: sudo mokutil --import /var/lib/dkms/mok.pub");
    default:
        throw Failure(Cause::failed, "cannot load the lowlat module: {}; see: sudo dmesg | tail",
                      describe_errno(number));
    }
}

} // namespace

Fd open_module() {
    if (geteuid() != 0)
        fail_unprivileged();
    if (!std::filesystem::exists("/sys/module/lowlat"))
        if (const int number = load("lowlat"); number != 0)
            explain_load_failure(number);
    // rdma-core needs it to list devices. Without it there are none, which a channel will say.
    load("ib_uverbs");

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
    if (version.abi_version != LOWLAT_ABI_VERSION)
        throw Failure(Cause::failed,
                      "the loaded module ({}, ABI {}) is {} than lowlatd (" LOWLAT_RELEASE
                      ", ABI {}); install one release of both, then reboot",
                      version.release, version.abi_version,
                      version.abi_version < LOWLAT_ABI_VERSION ? "older" : "newer",
                      LOWLAT_ABI_VERSION);
    return device;
}

} // namespace lowlat
