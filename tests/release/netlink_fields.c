// SPDX-License-Identifier: MIT
// Lists what the module's netlink dump says of each channel: attributes and counters, by number.
#include "users/user.h"

#include <lowlat/abi/netlink.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

static void print_counters(const char *channel, struct nlattr *counters) {
    struct nlattr *counter = NULL;
    int left = 0;

    nla_for_each_nested(counter, counters, left) {
        if (nla_type(counter) != LOWLAT_C_PAD)
            printf("netlink %s counter %d, %d bytes\n", channel, nla_type(counter),
                   nla_len(counter));
    }
}

static int print_channel(struct nl_msg *message, void *unused) {
    struct nlattr *attributes[LOWLAT_A_MAX + 1];

    (void)unused;
    EXPECT(genlmsg_parse(nlmsg_hdr(message), 0, attributes, LOWLAT_A_MAX, NULL) == 0);
    const char *channel = nla_get_string(attributes[LOWLAT_A_NAME]);
    for (int type = LOWLAT_A_NAME; type <= LOWLAT_A_MAX; type++) {
        if (!attributes[type])
            continue;
        printf("netlink %s attribute %d\n", channel, type);
        // A number keeps its width, whereas a structure or a list may grow.
        if (nla_len(attributes[type]) <= (int)sizeof(uint64_t))
            printf("netlink %s attribute %d, %d bytes\n", channel, type, nla_len(attributes[type]));
    }
    print_counters(channel, attributes[LOWLAT_A_COUNTERS]);
    return NL_OK;
}

int main(void) {
    struct nl_sock *module = nl_socket_alloc();

    EXPECT(genl_connect(module) == 0);
    const int family = genl_ctrl_resolve(module, LOWLAT_GENL_NAME);
    EXPECT(family > 0 && genl_ctrl_resolve_grp(module, LOWLAT_GENL_NAME, LOWLAT_GENL_EVENTS) > 0);
    nl_socket_enable_msg_peek(module);
    nl_socket_modify_cb(module, NL_CB_VALID, NL_CB_CUSTOM, print_channel, NULL);
    EXPECT(genl_send_simple(module, family, LOWLAT_CMD_GET, LOWLAT_ABI_VERSION, NLM_F_DUMP) > 0);
    EXPECT(nl_recvmsgs_default(module) == 0);
    nl_socket_free(module);
    return 0;
}
