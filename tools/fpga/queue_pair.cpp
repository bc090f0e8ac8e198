// SPDX-License-Identifier: MIT
#include "tools/fpga/queue_pair.hpp"

#include "common/util/failure.hpp"

#include <algorithm>
#include <cstring>
#include <poll.h>
#include <sys/mman.h>

namespace lowlat::verbs {
namespace {

// With its headers, a write of this size fills the 256 bytes of a ConnectX's BlueFlame buffer.
constexpr uint32_t most_inline = 220;
constexpr size_t huge_page = 2U << 20U;

template <typename T> T *checked(T *handle, const char *action) {
    check(handle == nullptr ? errno : 0, action);
    return handle;
}

std::byte *allocate(size_t bytes) {
    const size_t page = bytes >= huge_page ? huge_page : static_cast<size_t>(getpagesize());
    bytes = (bytes + page - 1) / page * page;
    void *memory = checked(std::aligned_alloc(page, bytes), "allocate memory");
    madvise(memory, bytes, MADV_HUGEPAGE);
    return static_cast<std::byte *>(std::memset(memory, 0, bytes));
}

unsigned access_for(const QueuePair::Shape &shape) {
    return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING |
           (shape.peer_writes ? unsigned{IBV_ACCESS_REMOTE_WRITE} : 0U);
}

template <typename Request> Request *chain(std::span<Request> requests) {
    for (Request &request : requests)
        request.next = &request + 1;
    requests.back().next = nullptr;
    return requests.data();
}

} // namespace

void check(int error, const char *action) {
    if (error != 0)
        throw Failure(Cause::failed, "cannot {}: {}{}", action, describe_errno(error),
                      error == ENOMEM ? "; see: ulimit -l" : "");
}

Gid choose_gid(const std::string &device, const std::optional<Address> &peer) {
    const auto gids = rank_gids(roce_v2_gids(device), peer);
    if (gids.empty())
        throw Failure(Cause::failed, "{} has no RoCEv2 address{}; see: ip address",
                      printable(device), peer ? " that can reach " + peer->text() : "");
    return gids.front();
}

void promise_one_thread_per_queue() {
    setenv("MLX5_SINGLE_THREADED", "1", 0); // NOLINT(concurrency-mt-unsafe): no thread yet
}

QueuePair::QueuePair(const std::string &device, const Shape &shape)
    : memory_(allocate(shape.bytes)), context_(open_device(device)),
      pd_(checked(ibv_alloc_pd(context_.get()), "make a protection domain")),
      region_(checked(ibv_reg_mr(pd_.get(), memory_.get(), shape.bytes, access_for(shape)),
                      "register memory")),
      events_(checked(ibv_create_comp_channel(context_.get()), "make a completion channel")),
      cq_(checked(ibv_create_cq(context_.get(), static_cast<int>(shape.receives + shape.sends),
                                nullptr, events_.get(), 0),
                  "make a completion queue")) {
    const auto create = [&](uint32_t inline_bytes) {
        ibv_qp_init_attr wanted{};
        wanted.send_cq = wanted.recv_cq = cq_.get();
        wanted.cap = {.max_send_wr = shape.sends,
                      .max_recv_wr = shape.receives,
                      .max_send_sge = 1,
                      .max_recv_sge = 1,
                      .max_inline_data = inline_bytes};
        wanted.qp_type = IBV_QPT_UC;
        return ibv_create_qp(pd_.get(), &wanted);
    };
    if (shape.send_size <= most_inline)
        qp_.reset(create(shape.send_size));
    if (qp_)
        inline_flag_ = IBV_SEND_INLINE;
    else
        qp_.reset(checked(create(0), "make a queue pair"));

    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_INIT;
    attributes.port_num = rdma_port;
    attributes.qp_access_flags = access_for(shape) & IBV_ACCESS_REMOTE_WRITE;
    check(ibv_modify_qp(qp_.get(), &attributes,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
          "initialise the queue pair");
}

void QueuePair::connect(const Gid &own, const Address &peer, uint32_t peer_qpn) {
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_RTR;
    attributes.path_mtu = IBV_MTU_4096;
    attributes.dest_qp_num = peer_qpn;
    attributes.ah_attr.is_global = 1;
    attributes.ah_attr.port_num = rdma_port;
    attributes.ah_attr.grh.sgid_index = static_cast<uint8_t>(own.index);
    attributes.ah_attr.grh.hop_limit = 64;
    std::ranges::copy(peer.gid, std::begin(attributes.ah_attr.grh.dgid.raw));
    const int error =
        ibv_modify_qp(qp_.get(), &attributes,
                      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN);
    // Linux ignores an ARP request that comes from one of its own addresses.
    if (error == ETIMEDOUT)
        throw Failure(Cause::failed,
                      "{} does not answer ARP; check the cable and, between two ports of one host, "
                      "run: sudo sysctl net.ipv4.conf.all.accept_local=1",
                      peer.text());
    check(error, ("reach " + peer.text()).c_str());

    attributes.qp_state = IBV_QPS_RTS;
    check(ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN), "start sending");
}

void QueuePair::send(std::span<ibv_send_wr> requests) {
    ibv_send_wr *refused = nullptr;
    check(ibv_post_send(qp_.get(), chain(requests), &refused), "post a send");
}

void QueuePair::receive(std::span<ibv_recv_wr> requests) {
    ibv_recv_wr *refused = nullptr;
    check(ibv_post_recv(qp_.get(), chain(requests), &refused), "post a receive");
}

std::span<ibv_wc> QueuePair::checked_completions(std::span<ibv_wc> room, int count) {
    check(count < 0 ? EIO : 0, "poll for completions");
    const auto completions = room.first(static_cast<size_t>(count));
    for (const ibv_wc &completion : completions)
        if (completion.status != IBV_WC_SUCCESS)
            throw Failure(
                Cause::failed, "the queue pair failed: {}{}", ibv_wc_status_str(completion.status),
                completion.status == IBV_WC_LOC_LEN_ERR ? " (a reply was longer than a frame)"
                                                        : "");
    return completions;
}

void QueuePair::sleep(std::chrono::nanoseconds limit) {
    if (!std::exchange(armed_, true)) {
        check(ibv_req_notify_cq(cq_.get(), 0), "ask for a completion event");
        return;
    }
    const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
    const timespec timeout{seconds.count(), (limit - seconds).count()};
    pollfd events{.fd = events_->fd, .events = POLLIN, .revents = 0};
    ibv_cq *cq = nullptr;
    void *context = nullptr;
    if (ppoll(&events, 1, &timeout, nullptr) > 0 &&
        ibv_get_cq_event(events_.get(), &cq, &context) == 0) {
        ibv_ack_cq_events(cq, 1);
        armed_ = false;
    }
}

} // namespace lowlat::verbs
