// SPDX-License-Identifier: MIT
// The ways for a message to go and come back.
#pragma once

#include "tools/bench/measure/merge.hpp"
#include "tools/fpga/link.hpp"

#include <lowlat/stripe.hpp>

namespace lowlat::bench {

// Plays the FPGA: writes frames into the answering side's slots, and receives its sends.
class FpgaPath final : public Path {
public:
    FpgaPath(const std::string &device, const fpga::Target &target, bool sleeps);

    [[nodiscard]] const fpga::Link &link() const { return link_; }

    size_t send(uint64_t first, size_t most, uint64_t now) override;
    std::span<const Tag> receive() override;
    void rest(uint64_t ns) override;

private:
    fpga::Target target_;
    bool sleeps_;
    fpga::Link link_;
    fpga::Link::ReplyReader reader_;
    std::array<Tag, fpga::Link::most_replies> tags_{};
    size_t replies_ = 0;
};

// Is the application on a loop channel. It copies every byte in and out, as nothing else would
// touch them.
class LoopPath final : public Path {
public:
    LoopPath(Channel channel, uint32_t size, bool sleeps);

    size_t send(uint64_t first, size_t most, uint64_t now) override;
    std::span<const Tag> receive() override;
    void rest(uint64_t ns) override;

    // Since the last call.
    Inside take_inside();

private:
    static constexpr size_t batch = 32;

    struct Sending {
        uint64_t began_at = 0;
        uint64_t ended_at = 0;
    };

    void settle();

    Channel channel_;
    bool sleeps_;
    std::vector<std::byte> outgoing_, incoming_;
    std::vector<Sending> sendings_; // by tag
    std::array<lowlat_buffer, batch> buffers_{};
    std::array<lowlat_message, batch> messages_{};
    std::array<Tag, batch> tags_{};
    size_t held_ = 0;
    Inside inside_;
};

// These two send over channels whose peers reflect. They touch only a message's tag, as an
// application that leaves the data to a GPU would.
class StripePath final : public Path {
public:
    StripePath(Stripe stripe, uint32_t size, bool sleeps)
        : stripe_(std::move(stripe)), size_(size), sleeps_(sleeps) {}

    size_t send(uint64_t first, size_t most, uint64_t now) override;
    std::span<const Tag> receive() override;
    void rest(uint64_t ns) override;

private:
    Stripe stripe_;
    uint32_t size_;
    bool sleeps_;
    std::array<lowlat_message, LOWLAT_MAX_BATCH> messages_{};
    std::array<Tag, LOWLAT_MAX_BATCH> tags_{};
};

class DatagramPath final : public Path {
public:
    DatagramPath(std::vector<Channel> lanes, uint32_t size, bool sleeps)
        : lanes_(std::move(lanes)), size_(size), sleeps_(sleeps), merge_(lanes_.size()) {}

    size_t send(uint64_t first, size_t most, uint64_t now) override;
    std::span<const Tag> receive() override;
    void rest(uint64_t ns) override;
    void give_up_oldest() override { merge_.give_up_oldest(); }

private:
    std::vector<Channel> lanes_;
    uint32_t size_;
    bool sleeps_;
    Merge merge_;
    uint64_t sent_ = 0;
    std::array<lowlat_message, LOWLAT_MAX_BATCH> messages_{};
    std::vector<Tag> tags_;
};

} // namespace lowlat::bench
