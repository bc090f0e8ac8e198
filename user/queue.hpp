// SPDX-License-Identifier: MIT
// A channel's RDMA objects. An interface, so that a program with only `loop` links no rdma-core.
#pragma once

#include "model/observed.hpp"
#include "user/poller.hpp"

namespace lowlat::user {

// All but the const functions need the poller stopped.
class Queue {
public:
    struct Owner {
        lowlat_engine &engine;
        Member &member;
    };

    Queue() = default;
    Queue(const Queue &) = delete;
    Queue &operator=(const Queue &) = delete;
    Queue(Queue &&) = delete;
    Queue &operator=(Queue &&) = delete;
    virtual ~Queue() = default;

    // Replaces the regions, leaving the queue pair reset.
    virtual void register_memory(uint8_t *memory) = 0;

    // Halts the queue pair and empties it, keeping its number; then connects it, given a path.
    // Returns 0 or an errno value.
    virtual int restart(const std::optional<lowlat_path> &path) = 0;

    // Stops the queue pair, and lets the engine take what had completed.
    virtual void halt() = 0;

    // On ud. A route fails with EAGAIN as lowlat_engine_swap_route() does.
    virtual void set_route(const lowlat_path &path) = 0;
    virtual void join(const lowlat_address &group) = 0;

    // After a restart. A send then asks for its route again.
    virtual void forget_routes() = 0;

    [[nodiscard]] virtual Observed::Queue describe() const = 0;
    [[nodiscard]] virtual bool has_link() const = 0;
    [[nodiscard]] virtual bool broken() const = 0;
    [[nodiscard]] virtual bool device_is_leaving() const = 0;
};

using OpenQueue = std::function<std::unique_ptr<Queue>(const Queue::Owner &)>;

} // namespace lowlat::user
