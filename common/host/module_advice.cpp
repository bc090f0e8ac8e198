// SPDX-License-Identifier: MIT
#include "common/host/module_advice.hpp"

#include "common/util/failure.hpp"

#include <cstring>

namespace lowlat {
namespace {

namespace fs = std::filesystem;

constexpr const char *swap_module = "sudo systemctl stop lowlatd && sudo lowlatd --unload && sudo "
                                    "systemctl start lowlatd (this ends every channel), or reboot";

std::string explain_absence(const std::string &kernel, const fs::path &root) {
    const fs::path log = "var/lib/dkms/lowlat/" LOWLAT_RELEASE "/build/make.log";
    const auto missing = "the lowlat module is not installed for Linux " + kernel;
    std::error_code ignored;
    if (!fs::exists(root / "lib/modules" / kernel / "build", ignored))
        return fmt::format("{0}, and DKMS needs that kernel's headers; run: sudo apt install "
                           "linux-headers-{1} && sudo dkms autoinstall -k {1}",
                           missing, kernel);
    // DKMS clears its build folder only after a success.
    if (fs::exists(root / log, ignored))
        return fmt::format("{}: DKMS failed to build it, and /{} says why; then run: sudo dkms "
                           "autoinstall -k {}",
                           missing, log.native(), kernel);
    return fmt::format("{}; install lowlat-dkms, or run: sudo dkms install lowlat/" LOWLAT_RELEASE,
                       missing);
}

std::string explain_signature(const fs::path &root) {
    const fs::path ubuntu_key = "var/lib/shim-signed/mok/MOK.der";
    std::error_code ignored;
    return fmt::format("Secure Boot rejected the lowlat module's signature; enrol DKMS's key, then "
                       "reboot: sudo mokutil --import /{}",
                       fs::exists(root / ubuntu_key, ignored) ? ubuntu_key.native()
                                                              : "var/lib/dkms/mok.pub");
}

} // namespace

std::string explain_load_failure(int error, const std::string &kernel, const fs::path &root) {
    switch (error) {
    case ENOPKG:
        return explain_absence(kernel, root);
    case EKEYREJECTED:
    case ENOKEY:
        return explain_signature(root);
    case EPERM:
        return "the kernel does not let us load the lowlat module, or is locked down; see: sudo "
               "modprobe lowlat; sudo dmesg | tail";
    case EINVAL:
    case ENOENT:
    case ENOEXEC:
        return "the lowlat module was built for another kernel or RDMA stack, such as before an "
               "OFED was installed; rebuild it with: sudo dkms remove lowlat/" LOWLAT_RELEASE
               " && sudo dkms install lowlat/" LOWLAT_RELEASE;
    default:
        return fmt::format("cannot load the lowlat module: {}; see: sudo dmesg | tail",
                           describe_errno(error));
    }
}

std::optional<std::string> check_module_version(const lowlat_ioc_version &module) {
    const std::string release(module.release, strnlen(module.release, sizeof(module.release)));
    if (module.abi_version != LOWLAT_ABI_VERSION)
        throw Failure(Cause::failed,
                      "the loaded module ({}, ABI {}) is too {} for lowlatd (" LOWLAT_RELEASE
                      ", ABI {}); install one release of both, then reboot",
                      release, module.abi_version,
                      module.abi_version < LOWLAT_ABI_VERSION ? "old" : "new", LOWLAT_ABI_VERSION);

    const int order = strverscmp(release.c_str(), LOWLAT_RELEASE);
    if (order == 0)
        return std::nullopt;
    return fmt::format("the loaded module ({}) is {} than lowlatd (" LOWLAT_RELEASE
                       "), and they work together; to load the installed one: {}",
                       release, order < 0 ? "older" : "newer", swap_module);
}

} // namespace lowlat
