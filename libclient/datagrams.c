// SPDX-License-Identifier: MIT
// The addresses of datagrams.
#include "channel.h"

#include <arpa/inet.h>
#include <errno.h>

static int refuse_wire(const struct lowlat_channel *channel) {
    return lowlat_fail(EOPNOTSUPP, "channel '%s' has one peer; only the ud wire has addresses",
                       channel->name);
}

int lowlat_parse_address(const char *ip, uint32_t qpn, struct lowlat_address *address) {
    static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};
    uint8_t *ipv4 = address->gid + sizeof(ipv4_prefix);

    memset(address, 0, sizeof(*address));
    if (inet_pton(AF_INET, ip, ipv4) == 1)
        memcpy(address->gid, ipv4_prefix, sizeof(ipv4_prefix));
    else if (inet_pton(AF_INET6, ip, address->gid) != 1)
        return lowlat_fail(EINVAL, "'%.64s' is not an IPv4 or IPv6 address", ip);

    bool is_ipv4 = memcmp(address->gid, ipv4_prefix, sizeof(ipv4_prefix)) == 0;
    bool multicast = is_ipv4 ? ipv4[0] >> 4 == 0xe : address->gid[0] == 0xff;
    if (!multicast && (qpn < 2 || qpn >= LOWLAT_MULTICAST_QPN))
        return lowlat_fail(EINVAL, "%u is not a queue pair's number; use 2 to %u", qpn,
                           LOWLAT_MULTICAST_QPN - 1);
    address->qpn = multicast ? LOWLAT_MULTICAST_QPN : qpn;
    return 0;
}

int lowlat_sender(const struct lowlat_channel *channel, const struct lowlat_message *message,
                  struct lowlat_address *address) {
    if (!channel->envelopes)
        return refuse_wire(channel);
    if (!lowlat_ring_holds(&channel->ring, message->sequence))
        return lowlat_fail_not_held(message);
    *address = channel->envelopes[message->slot].sender;
    return 0;
}

int lowlat_address_to(struct lowlat_channel *channel, struct lowlat_buffer *buffer,
                      const struct lowlat_address *address) {
    if (!buffer->data)
        return lowlat_fail_not_claimed();
    if (!channel->addresses)
        return refuse_wire(channel);
    channel->addresses[buffer->slot] = *address;
    buffer->destination = LOWLAT_TO_SLOT_ADDRESS;
    return 0;
}
