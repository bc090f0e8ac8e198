// SPDX-License-Identifier: MIT
// A queue on rdma-core's extended verbs.
#include "user/verbs_queue.hpp"

#include "user/direct.hpp"

extern "C" {
#include "user/lowlat_verbs.h"
}

#include <algorithm>
#include <bit>
#include <fcntl.h>

namespace lowlat::user {
namespace {

constexpr uint32_t inline_bytes = 128;
constexpr int most_flush_waits = 10;

ibv_mtu mtu_of(uint32_t bytes) { return static_cast<ibv_mtu>(std::countr_zero(bytes / 128)); }

void discard_completions(ibv_cq_ex *cq) {
    ibv_poll_cq_attr attributes{};
    for (int left = cq->cqe; left >= 0 && ibv_start_poll(cq, &attributes) == 0; left--)
        ibv_end_poll(cq);
}

ibv_qp_type type_of(uint32_t wire) {
    if (wire == LOWLAT_WIRE_HSB)
        return IBV_QPT_UC;
    return wire == LOWLAT_WIRE_RC ? IBV_QPT_RC : IBV_QPT_UD;
}

void destroy_route(void *route) {
    if (route != nullptr)
        ibv_destroy_ah(static_cast<ibv_ah *>(route));
}

class VerbsQueue final : public Queue {
public:
    VerbsQueue(std::shared_ptr<Device> device, Events &wakeups, const Owner &owner)
        : device_(std::move(device)), engine_(owner.engine),
          pd_(made(ibv_alloc_pd(context()), "making its protection domain")),
          completions_(made(ibv_create_comp_channel(context()), "making its completion channel")) {
        uint32_t depth = std::min(engine_.layout.receives, device_->most_requests());
        depth -= depth % LOWLAT_REPOST_BATCH;
        const uint32_t flags = engine_.settings.flags;
        if (wire() == LOWLAT_WIRE_HSB && (flags & LOWLAT_SETTING_DIRECT_OFF) == 0)
            pair_ =
                open_direct(*device_, pd_.get(), completions_.get(), depth, engine_.nic, datapath_);
        if (!pair_ && (datapath_.obstacle == ENETDOWN || (flags & LOWLAT_SETTING_DIRECT_ON) != 0))
            fail(static_cast<int>(datapath_.obstacle), "taking the direct path");
        if (!pair_)
            open_on_verbs(depth);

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
        watch_ = {};
        for (const ibv_gid &group : groups_)
            ibv_detach_mcast(pair_->qp(), &group, 0);
        pair_.reset();
        VerbsQueue::forget_routes();
    }

    void register_memory(uint8_t *memory) override {
        const lowlat_ring_pair &pair = engine_.layout.pair;
        // A completion still follows its payload. Soft-RoCE refuses the flag.
        const unsigned access =
            IBV_ACCESS_LOCAL_WRITE | (device_->is_soft_roce() ? 0 : IBV_ACCESS_RELAXED_ORDERING);
        Region remote;
        if (wire() == LOWLAT_WIRE_HSB)
            remote.reset(made(ibv_reg_mr_iova(pd_.get(), memory + pair.rx_slots_offset,
                                              size_t{pair.slots} * pair.slot_stride, 0,
                                              access | IBV_ACCESS_REMOTE_WRITE),
                              "registering its memory"));
        Region local(made(ibv_reg_mr(pd_.get(), memory, engine_.layout.size, access),
                          "registering its memory"));
        restart(std::nullopt);
        remote_ = std::move(remote);
        local_ = std::move(local);
        verbs_.lkey = local_->lkey;
        lowlat_connectx_set_region(&engine_.nic.connectx, memory,
                                   reinterpret_cast<uintptr_t>(memory), local_->lkey);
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
        pair_->enter(IBV_QPS_ERR);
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
        for (uint32_t place = 0; verbs_.datagrams && place <= LOWLAT_MAX_PEERS; place++)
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
        if (const int error = ibv_attach_mcast(pair_->qp(), &gid, 0))
            fail(error, "joining a group");
        groups_.push_back(gid);
    }

    [[nodiscard]] Observed::Queue describe() const override {
        Observed::Queue queue;
        queue.device = device_->name();
        queue.qpn = pair_->qp()->qp_num;
        queue.datapath = datapath_;
        queue.groups = static_cast<uint32_t>(groups_.size());
        if (remote_) {
            queue.rkey = remote_->rkey;
            queue.base = 0;
        }
        return queue;
    }

    [[nodiscard]] bool has_link() const override { return device_->has_link(); }
    [[nodiscard]] bool broken() const override { return pair_->is_broken(); }
    [[nodiscard]] bool device_is_leaving() const override { return device_->is_leaving(); }

private:
    [[nodiscard]] ibv_context *context() const { return device_->context(); }

    [[nodiscard]] uint32_t wire() const { return engine_.settings.wire; }

    [[nodiscard]] bool is_direct() const { return datapath_.direct != 0; }

    void open_on_verbs(uint32_t depth) {
        pair_ = std::make_unique<QueuePair>(pd_.get(), completions_.get(),
                                            QueuePair::Shape{type_of(wire()), depth, inline_bytes});
        verbs_.qp = ibv_qp_to_qp_ex(pair_->qp());
        verbs_.recv_cq = pair_->recv_cq();
        verbs_.send_cq = pair_->send_cq();
        verbs_.datagrams = wire() == LOWLAT_WIRE_UD;
        for (size_t i = 0; i + 1 < LOWLAT_REPOST_BATCH; i++)
            verbs_.receives[i].next = &verbs_.receives[i + 1];
        lowlat_nic_use_verbs(&engine_.nic, &verbs_, depth, inline_bytes);
    }

    void acknowledge_events() const {
        lowlat_connectx &connectx = engine_.nic.connectx;
        ibv_cq *cq = nullptr;
        void *unused = nullptr;
        while (ibv_get_cq_event(completions_.get(), &cq, &unused) == 0) {
            const bool of_sends = cq == ibv_cq_ex_to_cq(pair_->send_cq());
            if (is_direct())
                lowlat_connectx_note_event(of_sends ? &connectx.send_cq : &connectx.recv_cq);
            ibv_ack_cq_events(cq, 1);
        }
    }

    int reset() {
        const int error = pair_->enter(IBV_QPS_RESET);
        if (!is_direct()) {
            discard_completions(pair_->recv_cq());
            discard_completions(pair_->send_cq());
            verbs_.arrived = 0;
        } else if (error == 0) {
            // If the NIC did not stop, its queues must stay as it knows them.
            lowlat_connectx_reset(&engine_.nic.connectx);
        }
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
        ibv_qp_attr attributes{};
        attributes.port_num = device_->port();
        attributes.qp_access_flags = hsb ? IBV_ACCESS_REMOTE_WRITE : 0;
        attributes.qkey = verbs_.qkey = path.qkey;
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
        const auto enter = [&](ibv_qp_state state) {
            return pair_->enter(state, attributes, attributes_for(type_of(wire()), state));
        };

        if (const int error = enter(IBV_QPS_INIT))
            return error;
        if (hsb && !lowlat_nic_fill_receives(&engine_.nic))
            return EIO;
        if (const int error = enter(IBV_QPS_RTR))
            return error;
        return enter(IBV_QPS_RTS);
    }

    std::shared_ptr<Device> device_;
    lowlat_engine &engine_;
    lowlat_verbs verbs_{};
    lowlat_datapath datapath_{};

    ProtectionDomain pd_;
    Region remote_; // the RX slots alone, at address 0; only on hsb
    Region local_;  // everything; no peer can use it
    Handle<ibv_comp_channel, ibv_destroy_comp_channel> completions_;
    std::unique_ptr<QueuePair> pair_;
    std::vector<ibv_gid> groups_;
    Events::Watch watch_;
};

} // namespace

std::unique_ptr<Queue> open_verbs_queue(std::shared_ptr<Device> device, Events &wakeups,
                                        const Queue::Owner &owner) {
    return std::make_unique<VerbsQueue>(std::move(device), wakeups, owner);
}

} // namespace lowlat::user
