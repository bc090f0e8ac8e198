// SPDX-License-Identifier: MIT
// Prints the module's reasons for some refusals, as lowlatd's own socket reads them.
#include "daemon/netlink.hpp"
#include "tests/faults/module.hpp"
#include "tests/faults/programs.hpp"

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

namespace lowlat::test {

void reasons(const Arguments & /*arguments*/) {
    NetlinkSocket socket(NETLINK_GENERIC);
    const int family = check_netlink(genl_ctrl_resolve(socket.get(), LOWLAT_GENL_NAME));
    const auto print_refusal = [&](uint8_t command) {
        const NetlinkMessage request(nlmsg_alloc());
        const lowlat_path path = some_path();
        genlmsg_put(request.get(), NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, 0, command, 1);
        nla_put_string(request.get(), LOWLAT_A_NAME, "refusing");
        nla_put(request.get(), LOWLAT_A_PATH, sizeof(path), &path);
        require(socket.request(request) != 0, "command {} was not refused", command);
        fmt::print("{}\n", socket.reason());
    };

    print_refusal(LOWLAT_CMD_GET);
    Module module;
    const Memfd memory = Memfd::create("refusing", small_memory);
    const auto request = create_request("refusing", LOWLAT_WIRE_HSB, "", memory);
    require(module.call(LOWLAT_IOC_CREATE, &request) == 0, "cannot make a channel");
    print_refusal(LOWLAT_CMD_CONNECT);
    print_refusal(LOWLAT_CMD_SET_ROUTE);
    module.remove("refusing");
}

} // namespace lowlat::test
