// SPDX-License-Identifier: MIT
#include "daemon/netlink.hpp"

#include "common/util/failure.hpp"

namespace lowlat {

struct NetlinkSocket::Exchange {
    const Reader &read;
    bool finished = false;
    int error = 0;
    std::string reason{};
    std::exception_ptr thrown = nullptr; // it must not unwind through libnl
};

int check_netlink(int result) {
    if (result < 0)
        throw Failure(Cause::failed, "netlink: {}", nl_geterror(result));
    return result;
}

NetlinkSocket::NetlinkSocket(int protocol) : socket_(nl_socket_alloc()) {
    if (!socket_)
        throw std::bad_alloc();
    check_netlink(nl_connect(get(), protocol));
    nl_socket_enable_msg_peek(get());
    // An error then comes with its reason, and without a copy of the request.
    const int on = 1;
    for (const int option : {NETLINK_EXT_ACK, NETLINK_CAP_ACK})
        setsockopt(fd(), SOL_NETLINK, option, &on, sizeof(on));
}

int NetlinkSocket::receive(Exchange &exchange) {
    const auto on_message = [](nl_msg *message, void *context) -> int {
        auto &state = *static_cast<Exchange *>(context);
        try {
            if (state.read && !state.thrown)
                state.read(nlmsg_hdr(message));
        } catch (...) {
            state.thrown = std::current_exception();
        }
        return NL_OK;
    };
    const auto on_end = [](nl_msg *, void *context) -> int {
        static_cast<Exchange *>(context)->finished = true;
        return NL_STOP;
    };
    const auto on_error = [](sockaddr_nl *, nlmsgerr *error, void *context) -> int {
        static_cast<Exchange *>(context)->finished = true;
        static_cast<Exchange *>(context)->error = -error->error;
        // libnl passes only the body, which follows its message's header.
        nlmsghdr *header = reinterpret_cast<nlmsghdr *>(error) - 1;
        if (const nlattr *text = nlmsg_find_attr(header, sizeof(*error), NLMSGERR_ATTR_MSG))
            static_cast<Exchange *>(context)->reason = nla_get_string(text);
        return NL_STOP;
    };

    const Handle<nl_cb, nl_cb_put> defaults(nl_socket_get_cb(get()));
    const Handle<nl_cb, nl_cb_put> callbacks(nl_cb_clone(defaults.get()));
    if (!callbacks)
        throw std::bad_alloc();
    nl_cb_set(callbacks.get(), NL_CB_VALID, NL_CB_CUSTOM, on_message, &exchange);
    nl_cb_set(callbacks.get(), NL_CB_FINISH, NL_CB_CUSTOM, on_end, &exchange);
    nl_cb_set(callbacks.get(), NL_CB_ACK, NL_CB_CUSTOM, on_end, &exchange);
    nl_cb_err(callbacks.get(), NL_CB_CUSTOM, on_error, &exchange);
    const int result = nl_recvmsgs_report(get(), callbacks.get());
    return exchange.finished ? 0 : result;
}

int NetlinkSocket::request(const NetlinkMessage &message, const Reader &read) {
    Exchange exchange{read};
    check_netlink(nl_send_auto(get(), message.get()));
    while (!exchange.finished)
        check_netlink(receive(exchange));
    if (exchange.thrown)
        std::rethrow_exception(exchange.thrown);
    reason_ = std::move(exchange.reason);
    return exchange.error;
}

void NetlinkSocket::subscribe(int group) {
    nl_socket_disable_seq_check(get());
    check_netlink(nl_socket_set_nonblocking(get()));
    check_netlink(nl_socket_add_membership(get(), group));
}

bool NetlinkSocket::read_events(const Reader &read) {
    // Bounded, so that a storm of events cannot keep the daemon from its other work.
    constexpr int most_reads = 256;
    Exchange exchange{read};
    int result = 1;
    for (int reads = 0; reads < most_reads && result > 0; reads++)
        result = receive(exchange);
    if (exchange.thrown)
        std::rethrow_exception(exchange.thrown);
    return result >= 0 || result == -NLE_AGAIN;
}

} // namespace lowlat
