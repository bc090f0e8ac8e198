// SPDX-License-Identifier: MIT
#include "bench/fpga/link.hpp"

#include "model/failure.hpp"

#include <algorithm>
#include <arpa/inet.h>
#include <poll.h>

namespace lowlat::fpga {
namespace {

constexpr uint32_t most_send_requests = 8192;
constexpr uint32_t receive_memory = 4U << 20U; // within the usual limit on locked memory

void check(int error, const char *action) {
    if (error != 0)
        throw Failure(Cause::failed, "cannot {}: {}{}", action, describe_errno(error),
                      error == ENOMEM ? "; see: ulimit -l" : "");
}

template <typename T> T *checked(T *handle, const char *action) {
    check(handle == nullptr ? errno : 0, action);
    return handle;
}

Gid choose_gid(const std::string &device, const Address &peer) {
    const auto gids = rank_gids(roce_v2_gids(device), peer);
    if (gids.empty())
        throw Failure(Cause::failed, "{} has no RoCEv2 address that can reach {}; see: ip address",
                      device, peer.text());
    return gids.front();
}

} // namespace

Link::Link(const std::string &device, const Target &target, uint32_t packet_size)
    : target_(target), packet_size_(packet_size),
      packets_((target.frame_size + packet_size - 1) / packet_size),
      send_depth_(std::clamp(256 / packets_, 1U, 64U)),
      receive_depth_(std::clamp(receive_memory / target.frame_size, 16U, 2048U)),
      gid_(choose_gid(device, target.address)),
      memory_(size_t{receive_depth_ + send_depth_} * target.frame_size),
      context_(open_device(device)),
      pd_(checked(ibv_alloc_pd(context_.get()), "make a protection domain")),
      region_(checked(ibv_reg_mr(pd_.get(), memory_.data(), memory_.size(), IBV_ACCESS_LOCAL_WRITE),
                      "register memory")),
      events_(checked(ibv_create_comp_channel(context_.get()), "make a completion channel")),
      cq_(checked(ibv_create_cq(context_.get(), static_cast<int>(receive_depth_ + send_depth_),
                                nullptr, events_.get(), 0),
                  "make a completion queue")) {
    ibv_qp_init_attr attributes{};
    attributes.send_cq = attributes.recv_cq = cq_.get();
    attributes.cap = {.max_send_wr = std::min(send_depth_ * packets_, most_send_requests),
                      .max_recv_wr = receive_depth_,
                      .max_send_sge = 1,
                      .max_recv_sge = 1,
                      .max_inline_data = 0};
    attributes.qp_type = IBV_QPT_UC;
    qp_.reset(checked(ibv_create_qp(pd_.get(), &attributes), "make a queue pair"));
    connect();
}

void Link::connect() {
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_INIT;
    attributes.port_num = rdma_port;
    check(ibv_modify_qp(qp_.get(), &attributes,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
          "initialise the queue pair");
    for (uint32_t index = 0; index < receive_depth_; index++)
        post_receive(index);

    attributes.qp_state = IBV_QPS_RTR;
    attributes.path_mtu = IBV_MTU_4096;
    attributes.dest_qp_num = target_.qpn;
    attributes.ah_attr.is_global = 1;
    attributes.ah_attr.port_num = rdma_port;
    attributes.ah_attr.grh.sgid_index = static_cast<uint8_t>(gid_.index);
    attributes.ah_attr.grh.hop_limit = 64;
    std::ranges::copy(target_.address.gid, std::begin(attributes.ah_attr.grh.dgid.raw));
    check(
        ibv_modify_qp(qp_.get(), &attributes,
                      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN),
        ("reach " + target_.address.text()).c_str());

    attributes.qp_state = IBV_QPS_RTS;
    check(ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN), "start sending");
}

std::span<std::byte> Link::buffer(uint64_t index) {
    return std::span(memory_).subspan(index * target_.frame_size, target_.frame_size);
}

void Link::post_receive(uint64_t index) {
    ibv_sge segment{reinterpret_cast<uintptr_t>(buffer(index).data()), target_.frame_size,
                    region_->lkey};
    ibv_recv_wr request{.wr_id = index, .next = nullptr, .sg_list = &segment, .num_sge = 1};
    ibv_recv_wr *refused = nullptr;
    check(ibv_post_recv(qp_.get(), &request, &refused), "post a receive");
}

std::span<std::byte> Link::next_frame() {
    if (frames_posted_ - frames_completed_ == send_depth_)
        return {};
    return buffer(receive_depth_ + frames_posted_ % send_depth_);
}

// As the FPGA does: each packet is a write of its own, and the last carries the immediate.
void Link::write_frame(uint32_t page, uint32_t immediate) {
    const auto frame = next_frame();
    for (uint32_t at = 0; at < target_.frame_size; at += packet_size_) {
        const bool last = at + packet_size_ >= target_.frame_size;
        ibv_sge segment{reinterpret_cast<uintptr_t>(&frame[at]),
                        std::min(packet_size_, target_.frame_size - at), region_->lkey};
        ibv_send_wr request{};
        request.sg_list = &segment;
        request.num_sge = 1;
        request.opcode = last ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
        request.send_flags = last ? IBV_SEND_SIGNALED : 0;
        request.imm_data = htonl(immediate);
        request.wr.rdma.remote_addr = target_.base + uint64_t{page} * target_.stride + at;
        request.wr.rdma.rkey = target_.rkey;
        ibv_send_wr *refused = nullptr;
        check(ibv_post_send(qp_.get(), &request, &refused), "write a frame");
    }
    frames_posted_++;
}

bool Link::poll(const ReplyReader &read_reply) {
    std::array<ibv_wc, 16> completions; // NOLINT(*-member-init): filled by the poll
    const int count = ibv_poll_cq(cq_.get(), completions.size(), completions.data());
    check(count < 0 ? EIO : 0, "poll for completions");

    for (const ibv_wc &completion : std::span(completions).first(static_cast<size_t>(count))) {
        if (completion.status != IBV_WC_SUCCESS)
            throw Failure(
                Cause::failed, "the queue pair failed: {}{}", ibv_wc_status_str(completion.status),
                completion.status == IBV_WC_LOC_LEN_ERR ? " (a reply was longer than a frame)"
                                                        : "");
        if (completion.opcode == IBV_WC_RECV) {
            read_reply(buffer(completion.wr_id).first(completion.byte_len));
            post_receive(completion.wr_id);
        } else {
            frames_completed_++;
        }
    }
    return count > 0;
}

// The first call only arms, so that the caller polls once more before any sleep.
void Link::sleep(std::chrono::nanoseconds limit) {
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

} // namespace lowlat::fpga
