// SPDX-License-Identifier: MIT
#include "daemon/programmer.hpp"

#include "common/board/limits.hpp"

namespace lowlat {
namespace {

constexpr uint64_t just_now_ns = 200'000'000;

std::optional<board::Destination> destination_of(const Observed &channel, const Settings &settings,
                                                 PortCache &ports) {
    if (!channel.queue || !channel.path)
        return std::nullopt;
    const NetworkLink link = link_of(channel, ports.of(channel.queue->device));
    const uint32_t largest_packet = board::packet_size_for(link.mtu);
    if (largest_packet == 0)
        throw Failure(Cause::failed, "the link's MTU of {} is too small for a board", link.mtu);
    return board::Destination{.address = Address::from_bytes(channel.path->local_gid),
                              .mac = link.mac,
                              .qpn = channel.queue->qpn,
                              .rkey = channel.queue->rkey.value_or(0),
                              .base = channel.queue->base.value_or(0),
                              .stride = channel.stride,
                              .pages = settings.slots,
                              .frame_size = settings.slot_size,
                              .metadata = settings.metadata,
                              .largest_packet = largest_packet,
                              .generation = channel.generation};
}

} // namespace

Programmer::Programmer(asio::io_context &io, Registry &registry, Paths &paths, Arrivals &arrivals)
    : registry_(registry), paths_(paths), arrivals_(arrivals),
      boards_(io, {std::bind_front(&Programmer::note_packet_size, this),
                   std::bind_front(&Programmer::note_programmed, this),
                   std::bind_front(&Programmer::note_reboot, this),
                   std::bind_front(&Programmer::restart_lapse, this)}) {}

void Programmer::follow(const std::string &name, PortCache &ports) {
    const Wanted &wanted = registry_.find(name);
    const auto &board = wanted.settings.board;
    if (!board) {
        forget(name);
        return;
    }
    const Observed channel = registry_.observe(name);
    const auto destination = destination_of(channel, wanted.settings, ports);
    board::StreamWish wish;
    wish.sensor = board->sensor;
    if (channel.state == LOWLAT_STATE_UP)
        wish.destination = destination;
    // The module's channels outlive lowlatd. A stream that is still sending needs no request at
    // all.
    if (wanted.programmed_generation == channel.generation)
        wish.inherited = destination;
    wish.is_sending = channel.had_message_within(just_now_ns);
    boards_.want(name, board->address, wish);
}

void Programmer::note_packet_size(const std::string &name, uint32_t size) {
    Wanted wanted = registry_.find(name);
    wanted.board_packet_size = size;
    registry_.update(name, wanted);
    if (const Observed channel = registry_.observe(name); channel.queue)
        paths_.follow_packet_sizes(
            {registry_.engine_of(name), channel, wanted, read_rdma_port(channel.queue->device)});
}

void Programmer::note_programmed(const std::string &name, uint32_t generation) {
    Wanted wanted = registry_.find(name);
    wanted.programmed_generation = generation;
    registry_.update(name, wanted);
    if (const auto queue = registry_.observe(name).queue)
        arrivals_.restart(queue->device, read_rdma_port(queue->device));
}

void Programmer::note_reboot(const std::string &name) {
    Wanted wanted = registry_.find(name);
    wanted.programmed_generation = 0;
    registry_.update(name, wanted);
    restart_lapse(name);
}

// The frames so far came from a stream that has ended, and say nothing of the one that is wanted.
void Programmer::restart_lapse(const std::string &name) {
    if (!registry_.contains(name))
        return;
    Wanted wanted = registry_.find(name);
    wanted.lapse = {};
    wanted.follow_generation(registry_.observe(name));
    registry_.update(name, wanted);
}

} // namespace lowlat
