// SPDX-License-Identifier: MIT
// A queue on rdma-core's extended verbs.
#include "user/verbs_queue.hpp"

#include <algorithm>
#include <bit>
#include <fcntl.h>

namespace lowlat::user {
namespace {

constexpr uint32_t inline_bytes = 128;
constexpr int most_flush_waits = 10;

template <typename T> T *made(T *handle, const char *what) {
    if (handle == nullptr)
        fail(errno, what);
    return handle;
}

int destroy_cq(ibv_cq_ex *cq) { return ibv_destroy_cq(ibv_cq_ex_to_cq(cq)); }

using Region = Handle<ibv_mr, ibv_dereg_mr>;
using CompletionQueue = Handle<ibv_cq_ex, destroy_cq>;

ibv_mtu mtu_of(uint32_t bytes) { return static_cast<ibv_mtu>(std::countr_zero(bytes / 128)); }

void discard_completions(const CompletionQueue &cq) {
    ibv_poll_cq_attr attributes{};
    for (int left = cq->cqe; left >= 0 && ibv_start_poll(cq.get(), &attributes) == 0; left--)
        ibv_end_poll(cq.get());
}

ibv_qp_type type_of(uint32_t wire) {
    if (wire == LOWLAT_WIRE_HSB)
        return IBV_QPT_UC;
    return wire == LOWLAT_WIRE_RC ? IBV_QPT_RC : IBV_QPT_UD;
}

// What each wire's queue pair is given on entering INIT, RTR and RTS.
std::array<int, 3> masks_of(uint32_t wire) {
    constexpr int for_init = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    constexpr int for_peer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (wire == LOWLAT_WIRE_HSB)
        return {for_init | IBV_QP_ACCESS_FLAGS, for_peer, IBV_QP_SQ_PSN};
    if (wire == LOWLAT_WIRE_UD)
        return {for_init | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN};
    return {for_init | IBV_QP_ACCESS_FLAGS,
            for_peer | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
            IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                IBV_QP_MAX_QP_RD_ATOMIC};
}

void destroy_route(void *route) {
    if (route != nullptr)
        ibv_destroy_ah(static_cast<ibv_ah *>(route));
}

class VerbsQueue final : public Queue {
public:
    VerbsQueue(std::shared_ptr<Device> device, Events &wakeups, const Owner &owner)
        : device_(std::move(device)), engine_(owner.engine), port_(owner.port),
          pd_(made(ibv_alloc_pd(context()), "making its protection domain")),
          completions_(made(ibv_create_comp_channel(context()), "making its completion channel")) {
        port_.receive_depth = std::min(engine_.layout.receives, device_->most_requests()) /
                              LOWLAT_PORT_REPOST * LOWLAT_PORT_REPOST;
        port_.datagrams = wire() == LOWLAT_WIRE_UD;
        port_.reliable = wire() == LOWLAT_WIRE_RC;
        port_.max_inline = inline_bytes;
        for (size_t i = 0; i + 1 < LOWLAT_PORT_REPOST; i++)
            port_.receives[i].next = &port_.receives[i + 1];

        enter_thread_domain();
        recv_cq_ =
            create_cq(port_.receive_depth, IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM |
                                               (port_.datagrams ? IBV_WC_EX_WITH_SRC_QP : 0));
        send_cq_ = create_cq(LOWLAT_PORT_SENDS, 0);
        create_qp();
        port_.recv_cq = recv_cq_.get();
        port_.send_cq = send_cq_.get();
        port_.qp = ibv_qp_to_qp_ex(qp_.get());

        check_call(fcntl(completions_->fd, F_SETFL, O_NONBLOCK), "watching its completions");
        watch_ = wakeups.watch(completions_->fd, [this, &member = owner.member] {
            acknowledge_events();
            member.wake();
        });
    }

    VerbsQueue(const VerbsQueue &) = delete;
    VerbsQueue &operator=(const VerbsQueue &) = delete;
    VerbsQueue(VerbsQueue &&) = delete;
    VerbsQueue &operator=(VerbsQueue &&) = delete;

    ~VerbsQueue() override {
        for (const ibv_gid &group : groups_)
            ibv_detach_mcast(qp_.get(), &group, 0);
        qp_.reset();
        VerbsQueue::forget_routes();
    }

    void register_memory(uint8_t *memory) override {
        const lowlat_ring_pair &pair = engine_.layout.pair;
        Region remote;
        if (wire() == LOWLAT_WIRE_HSB)
            remote.reset(made(ibv_reg_mr_iova(pd_.get(), memory + pair.rx_slots_offset,
                                              size_t{pair.slots} * pair.slot_stride, 0,
                                              IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
                              "registering its memory"));
        Region local(
            made(ibv_reg_mr(pd_.get(), memory, engine_.layout.size, IBV_ACCESS_LOCAL_WRITE),
                 "registering its memory"));
        restart(std::nullopt);
        remote_ = std::move(remote);
        local_ = std::move(local);
        port_.lkey = local_->lkey;
    }

    int restart(const std::optional<lowlat_path> &path) override {
        halt();
        int error = reset();
        if (error == 0 && path && (error = connect(*path)) != 0)
            reset();
        return error;
    }

    void halt() override {
        if (wire() != LOWLAT_WIRE_RC || !engine_.connected)
            return;
        ibv_qp_attr attributes{};
        attributes.qp_state = IBV_QPS_ERR;
        ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE);
        for (int waits = 0; !lowlat_engine_salvage(&engine_) && waits < most_flush_waits; waits++)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }

    void set_route(const lowlat_path &path) override {
        ibv_ah_attr address = address_of(path);
        void *route = made(ibv_create_ah(pd_.get(), &address), "making a route");
        const bool taken = lowlat_engine_swap_route(&engine_, &path, &route);
        destroy_route(route);
        if (!taken)
            fail(EAGAIN, "making a route");
    }

    void forget_routes() override {
        for (uint32_t place = 0; port_.datagrams && place <= LOWLAT_MAX_PEERS; place++)
            destroy_route(lowlat_engine_take_route(&engine_, place));
    }

    void join(const lowlat_address &group) override {
        ibv_gid gid{};
        std::ranges::copy(group.gid, std::begin(gid.raw));
        const auto same = [&](const ibv_gid &each) {
            return std::ranges::equal(each.raw, gid.raw);
        };
        if (std::ranges::any_of(groups_, same))
            return;
        if (const int error = ibv_attach_mcast(qp_.get(), &gid, 0))
            fail(error, "joining a group");
        groups_.push_back(gid);
    }

    [[nodiscard]] Observed::Queue describe() const override {
        Observed::Queue queue;
        queue.device = device_->name();
        queue.qpn = qp_->qp_num;
        queue.groups = static_cast<uint32_t>(groups_.size());
        if (remote_) {
            queue.rkey = remote_->rkey;
            queue.base = 0;
        }
        return queue;
    }

    [[nodiscard]] bool has_link() const override { return device_->has_link(); }
    [[nodiscard]] bool broken() const override { return broken_; }
    [[nodiscard]] bool device_is_leaving() const override { return device_->is_leaving(); }

private:
    [[nodiscard]] ibv_context *context() const { return device_->context(); }

    [[nodiscard]] uint32_t wire() const { return engine_.settings.wire; }

    // On a ConnectX it gives the queue pair a doorbell of its own, with no lock. It is optional.
    void enter_thread_domain() {
        ibv_td_init_attr no_attributes{};
        thread_domain_.reset(ibv_alloc_td(context(), &no_attributes));
        if (!thread_domain_)
            return;
        ibv_parent_domain_init_attr attributes{};
        attributes.pd = pd_.get();
        attributes.td = thread_domain_.get();
        parent_domain_.reset(ibv_alloc_parent_domain(context(), &attributes));
    }

    CompletionQueue create_cq(uint32_t depth, uint64_t fields) {
        ibv_cq_init_attr_ex attributes{};
        attributes.cqe = depth;
        attributes.cq_context = &broken_;
        attributes.channel = completions_.get();
        attributes.wc_flags = fields;
        attributes.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
        attributes.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
        if (ibv_cq_ex *cq = ibv_create_cq_ex(context(), &attributes))
            return CompletionQueue(cq);
        attributes.comp_mask = attributes.flags = 0;
        return CompletionQueue(
            made(ibv_create_cq_ex(context(), &attributes), "making its completion queues"));
    }

    void create_qp() {
        ibv_qp_init_attr_ex attributes{};
        attributes.qp_context = &broken_;
        attributes.send_cq = ibv_cq_ex_to_cq(send_cq_.get());
        attributes.recv_cq = ibv_cq_ex_to_cq(recv_cq_.get());
        attributes.cap = {.max_send_wr = LOWLAT_PORT_SENDS,
                          .max_recv_wr = port_.receive_depth,
                          .max_send_sge = 1,
                          .max_recv_sge = port_.datagrams ? LOWLAT_LANDING_PARTS : 1U,
                          .max_inline_data = port_.max_inline};
        attributes.qp_type = type_of(wire());
        attributes.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
        attributes.pd = parent_domain_ ? parent_domain_.get() : pd_.get();
        attributes.send_ops_flags =
            port_.datagrams ? IBV_QP_EX_WITH_SEND_WITH_IMM : IBV_QP_EX_WITH_SEND;
        qp_.reset(made(ibv_create_qp_ex(context(), &attributes), "making its queue pair"));
    }

    void acknowledge_events() const {
        ibv_cq *cq = nullptr;
        void *unused = nullptr;
        while (ibv_get_cq_event(completions_.get(), &cq, &unused) == 0)
            ibv_ack_cq_events(cq, 1);
    }

    int reset() {
        ibv_qp_attr attributes{};
        attributes.qp_state = IBV_QPS_RESET;
        const int error = ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE);
        discard_completions(recv_cq_);
        discard_completions(send_cq_);
        port_.arrived = 0;
        broken_ = false;
        return error;
    }

    [[nodiscard]] ibv_ah_attr address_of(const lowlat_path &path) const {
        ibv_ah_attr address{};
        address.is_global = 1;
        address.port_num = device_->port();
        address.grh.sgid_index = static_cast<uint8_t>(path.gid_index);
        address.grh.hop_limit = path.hop_limit;
        address.grh.traffic_class = path.traffic_class;
        std::ranges::copy(path.peer_gid, std::begin(address.grh.dgid.raw));
        return address;
    }

    int connect(const lowlat_path &path) {
        const bool hsb = wire() == LOWLAT_WIRE_HSB;
        const auto [for_init, for_receiving, for_sending] = masks_of(wire());
        ibv_qp_attr attributes{};
        attributes.port_num = device_->port();
        attributes.qp_access_flags = hsb ? IBV_ACCESS_REMOTE_WRITE : 0;
        attributes.qkey = port_.qkey = path.qkey;
        attributes.ah_attr = address_of(path);
        attributes.path_mtu = mtu_of(path.mtu);
        attributes.dest_qp_num = path.peer_qpn;
        attributes.rq_psn = path.peer_psn;
        attributes.sq_psn = path.local_psn;
        attributes.max_dest_rd_atomic = LOWLAT_RC_RESPONDER_RESOURCES;
        attributes.min_rnr_timer = LOWLAT_RC_RNR_TIMER;
        attributes.timeout = LOWLAT_RC_TIMEOUT;
        attributes.retry_cnt = LOWLAT_RC_RETRIES;
        attributes.rnr_retry = LOWLAT_RC_RNR_FOR_EVER;
        const auto enter = [&](ibv_qp_state state, int mask) {
            attributes.qp_state = state;
            return ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | mask);
        };

        if (const int error = enter(IBV_QPS_INIT, for_init))
            return error;
        for (uint32_t posted = 0; hsb && posted < port_.receive_depth; posted += LOWLAT_PORT_REPOST)
            if (!lowlat_port_repost(&port_))
                return EIO;
        if (const int error = enter(IBV_QPS_RTR, for_receiving))
            return error;
        return enter(IBV_QPS_RTS, for_sending);
    }

    std::shared_ptr<Device> device_;
    lowlat_engine &engine_;
    lowlat_port &port_;
    Device::FaultFlag broken_ = false;

    Handle<ibv_pd, ibv_dealloc_pd> pd_;
    Handle<ibv_td, ibv_dealloc_td> thread_domain_;
    Handle<ibv_pd, ibv_dealloc_pd> parent_domain_;
    Region remote_; // the RX slots alone, at address 0; only on hsb
    Region local_;  // everything; no peer can use it
    Handle<ibv_comp_channel, ibv_destroy_comp_channel> completions_;
    CompletionQueue recv_cq_;
    CompletionQueue send_cq_;
    Handle<ibv_qp, ibv_destroy_qp> qp_;
    std::vector<ibv_gid> groups_;
    Events::Watch watch_;
};

} // namespace

std::unique_ptr<Queue> open_verbs_queue(std::shared_ptr<Device> device, Events &wakeups,
                                        const Queue::Owner &owner) {
    return std::make_unique<VerbsQueue>(std::move(device), wakeups, owner);
}

} // namespace lowlat::user
