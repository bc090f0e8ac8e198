// SPDX-License-Identifier: MIT
// The datagrams that read and write a Sensor Bridge's registers.
#pragma once

#include "common/util/failure.hpp"

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace lowlat::board {

inline constexpr uint16_t control_port = 8192;

// Of up to four bytes.
uint32_t big_endian(std::span<const uint8_t> bytes);

struct Request {
    uint16_t sequence = 0;
    uint32_t address = 0;
    std::optional<uint32_t> value; // to write; without one, it is a read

    [[nodiscard]] std::vector<uint8_t> encode() const;
    // For example: "a write to register 0x1000".
    [[nodiscard]] std::string text() const;
};

struct Reply {
    enum Status : uint8_t { fine = 0, bad_address = 3, timed_out = 0x0a, bad_sequence = 0x0b };

    uint8_t status = fine;
    uint32_t value = 0; // of a read

    // Nothing, unless the datagram is a whole answer to that request.
    static std::optional<Reply> parse(std::span<const uint8_t> datagram, const Request &request);
    [[nodiscard]] std::string status_text() const;
};

// Why a board could not be programmed.
class BoardFailure : public Failure {
public:
    enum class Kind {
        silent,   // it may answer at any moment
        confused, // an error or garbage, which may pass
        unfit,    // asking again is of no use
    };

    template <typename... Args>
    BoardFailure(Kind kind, fmt::format_string<Args...> format, Args &&...args)
        : Failure(Cause::failed, format, std::forward<Args>(args)...), kind_(kind) {}

    [[nodiscard]] Kind kind() const { return kind_; }

private:
    Kind kind_;
};

// A board's registers. Each call waits for the answer, and throws BoardFailure if none comes.
class Registers {
public:
    Registers() = default;
    Registers(const Registers &) = delete;
    Registers &operator=(const Registers &) = delete;
    Registers(Registers &&) = delete;
    Registers &operator=(Registers &&) = delete;
    virtual ~Registers() = default;

    // These throw too if the board refuses.
    uint32_t read(uint32_t address);
    void write(uint32_t address, uint32_t value);

    // Returns false if this board has no such register.
    bool write_if_present(uint32_t address, uint32_t value);

private:
    // It numbers the request itself.
    virtual Reply ask(Request request) = 0;
};

} // namespace lowlat::board
