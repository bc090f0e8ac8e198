// SPDX-License-Identifier: MIT
// A Sensor Bridge at 198.51.100.2. It announces itself, has registers, and sends each sensor's
// frames wherever those say. It shares no code with lowlatd, so that the two can check each other.
//
// Orders come one a line on standard input, and board.json tells what it has seen.
#include "tests/faults/programs.hpp"
#include "tests/faults/wire.hpp"

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>
#include <map>
#include <netinet/in.h>
#include <poll.h>

namespace lowlat::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint32_t own_address = 0xc6336402;
constexpr size_t sensors = 3;

// It is the board's second port, so that a host that ignores the broadcast gets nothing.
constexpr uint8_t own_port = 1;
constexpr uint32_t port_registers = 0x02000300 + 0x10000 * own_port;
constexpr uint32_t packet_size = port_registers + 4;
constexpr uint32_t streams_on = port_registers + 0xc;

constexpr uint32_t stream_registers(size_t sensor) {
    return static_cast<uint32_t>(0x1000 + 0x80 * sensor);
}
constexpr uint32_t bit_of(size_t sensor) { return 1U << (2 * sensor); }

sockaddr_in address_of(uint32_t host, uint16_t port) {
    return {AF_INET, htons(port), {htonl(host)}, {}};
}

Fd udp_socket(uint16_t port) {
    Fd udp(check_call(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0), "socket"));
    const sockaddr_in own = address_of(own_address, port);
    const int on = 1;
    check_call(setsockopt(udp.get(), SOL_SOCKET, SO_BROADCAST, &on, sizeof(on)), "broadcasting");
    check_call(bind(udp.get(), reinterpret_cast<const sockaddr *>(&own), sizeof(own)), "bind");
    return udp;
}

void send_to(const Fd &udp, const Bytes &bytes, const sockaddr_in &to) {
    sendto(udp.get(), bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr *>(&to),
           sizeof(to));
}

Bytes frame_of(uint64_t number, size_t size) {
    Bytes bytes;
    for (uint64_t word = number; bytes.size() < size; word = word * 0x9e3779b97f4a7c15 + 1)
        put(bytes, {{8, word}});
    bytes.resize(size);
    return bytes;
}

class Board {
public:
    explicit Board(const std::string &link) : wire_(link, true) { reboot(); }

    void run() {
        auto broadcast_at = Clock::now();
        auto frames_at = broadcast_at;
        while (!told_to_stop()) {
            std::array<pollfd, 2> ready{{{control_.get(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}}};
            poll(ready.data(), ready.size(), 10);
            if ((ready[1].revents & POLLIN) != 0)
                obey(read_order());
            answer_request();
            take_replies();
            if (Clock::now() >= frames_at) {
                frames_at = Clock::now() + 2 * pace();
                send_frames();
                write_report();
            }
            if (Clock::now() >= broadcast_at) {
                broadcast_at = Clock::now() + std::chrono::seconds(1);
                broadcast();
            }
        }
    }

private:
    struct Sensor {
        uint32_t psn = 0;
        uint32_t page = 0;
        uint64_t sent = 0;
        uint64_t answered = 0;
        uint64_t wrong = 0;
        uint64_t disturbed = 0; // writes that changed it while it was on
    };

    static std::string read_order() {
        std::string line;
        for (char next = 0; read(STDIN_FILENO, &next, 1) == 1 && next != '\n';)
            line += next;
        return line;
    }

    void obey(const std::string &order) {
        if (order == "reboot") {
            reboot();
        } else if (order == "hololink-resets") {
            reboot();
            hololink_requests_ = 4;
        } else if (order == "hololink-streams") {
            // The last sensor goes to some other host, in packets of 1024 bytes.
            registers_[packet_size] = 8;
            registers_[streams_on] |= bit_of(sensors - 1);
        } else if (order == "mute" || order == "announce") {
            announces_ = order == "announce";
        } else {
            manner_ = order;
        }
        orders_++;
    }

    void reboot() {
        registers_ = {{packet_size, 0x5ce}};
        sequence_ = 0;
        for (Sensor &sensor : sensors_)
            sensor.psn = sensor.page = 0;
    }

    [[nodiscard]] uint16_t version() const { return manner_ == "old" ? 0x2511 : 0x2606; }
    bool is_on(size_t sensor) { return (registers_[streams_on] & bit_of(sensor)) != 0; }

    void broadcast() {
        Bytes bytes;
        put(bytes, {{4, 0x01010600}, {8, 0}, {4, own_address}, {4, 0}, {8, 0}, {6, fpga_mac}});
        bytes.resize(236);
        put(bytes, {{2, 0xe038}, {4, 0x4e564441}, {1, own_port}, {1, 2}, {2, 0}});
        put(bytes,
            {{8, 0x7a377bf776cb4756}, {8, 0xa4c57dddaed8354b}, {4, 0}, {7, 0x0102030405060a}});
        put(bytes, {{1, version() & 0xffU}, {1, version() >> 8U}, {8, 0}, {8, 0}, {2, sequence_}});
        bytes.resize(300);
        if (announces_)
            send_to(broadcaster_, bytes, address_of(INADDR_BROADCAST, 12267));

        hololink_is_busy_ = hololink_requests_ != 0;
        if (hololink_is_busy_) {
            hololink_requests_--;
            sequence_ += 40;
        }
    }

    void write_register(uint32_t address, uint32_t value) {
        for (size_t sensor = 0; sensor < sensors; sensor++) {
            const bool changes_it = address - stream_registers(sensor) < 0x40 ||
                                    (address == packet_size && value != registers_[address]) ||
                                    (address == streams_on && (value & bit_of(sensor)) == 0);
            sensors_.at(sensor).disturbed += is_on(sensor) && changes_it ? 1U : 0U;
        }
        resets_ += address == 4 || address == 8 ? 1U : 0U;
        writes_++;
        registers_[address] = value;
    }

    void answer_request() {
        Bytes bytes(64);
        sockaddr_in from{};
        socklen_t from_size = sizeof(from);
        const ssize_t size = recvfrom(control_.get(), bytes.data(), bytes.size(), 0,
                                      reinterpret_cast<sockaddr *>(&from), &from_size);
        if (size < 0 || manner_ == "silent")
            return;
        const bool is_write = bytes[0] == 0x04;
        require(is_write ? size == 14 : bytes[0] == 0x14 && size == 10, "a malformed request");
        require(bytes[1] == 1, "a request with the flags {}", bytes[1]);
        require(!hololink_is_busy_, "a request came while hololink was at work");
        requests_++;
        sequence_ = static_cast<uint16_t>(get(bytes, 2, 2));

        const auto address = static_cast<uint32_t>(get(bytes, 6, 4));
        const bool refuses = manner_ == "refusing" && is_write;
        if (is_write && !refuses)
            write_register(address, static_cast<uint32_t>(get(bytes, 10, 4)));
        Bytes reply;
        put(reply, {{1, bytes[0] | 0x80U}, {1, bytes[1]}, {2, sequence_}, {1, refuses ? 3 : 0}});
        put(reply, {{1, 0}, {4, address}, {4, address == 0x80 ? version() : registers_[address]}});
        send_to(control_, manner_ == "garbage" ? Bytes{'n', 'o'} : reply, from);
    }

    void send_frame(size_t number) {
        const auto at = [&](uint32_t offset) -> uint64_t {
            return registers_[stream_registers(number) + offset];
        };
        require(at(0x2c) == (1U << 16U | 4791), "metadata, or another UDP port");
        require(registers_[port_registers + 8] == 12288 || is_on(sensors - 1), "no source port");
        Sensor &sensor = sensors_.at(number);
        const Bytes frame = frame_of(sensor.sent++, at(0x18));
        const size_t most = size_t{128} * (registers_[packet_size] & 0xffU);

        for (size_t offset = 0; offset < frame.size(); offset += most) {
            const bool last = offset + most >= frame.size();
            const auto payload =
                std::span(frame).subspan(offset, std::min(most, frame.size() - offset));
            (void)wire_.send(
                {.opcode = last ? Opcode::uc_write_with_immediate : Opcode::uc_write,
                 .qpn = at(0),
                 .psn = sensor.psn,
                 .address = (at(0xc) << 32U | at(8)) + 128 * at(0x10) * sensor.page + offset,
                 .key = at(4),
                 .immediate = sensor.psn << 12U | sensor.page,
                 .payload = {payload.begin(), payload.end()},
                 .to_mac = at(0x24) << 32U | at(0x20),
                 .to_address = at(0x28)});
            sensor.psn++;
        }
        sensor.page = sensor.page == at(0x14) ? 0 : (sensor.page + 1) % 4096;
    }

    void send_frames() {
        for (size_t number = 0; number < sensors; number++)
            if (is_on(number) && registers_[stream_registers(number) + 0x28] != 0)
                send_frame(number);
    }

    void take_replies() {
        while (const auto reply = wire_.receive_send(0)) {
            const size_t number = reply->qpn / 2 - 1;
            require(reply->qpn % 2 == 0 && number < sensors, "a reply to QP {}", reply->qpn);
            // Otherwise the reply stays in the FIFO.
            if (registers_[static_cast<uint32_t>(0x01200000 + 0x10000 * number)] != 5)
                continue;
            const bool right =
                reply->payload ==
                frame_of(get(reply->payload, 0, 8), registers_[stream_registers(number) + 0x18]);
            (right ? sensors_.at(number).answered : sensors_.at(number).wrong)++;
        }
    }

    void write_report() {
        nlohmann::json report = {{"orders", orders_},
                                 {"requests", requests_},
                                 {"writes", writes_},
                                 {"resets", resets_},
                                 {"packet_size", 128 * (registers_[packet_size] & 0xffU)}};
        for (size_t number = 0; const Sensor &sensor : sensors_) {
            for (const auto &[key, value] : {std::pair{"answered", sensor.answered},
                                             {"wrong", sensor.wrong},
                                             {"disturbed", sensor.disturbed},
                                             {"on", is_on(number) ? 1 : 0}})
                report[fmt::format("{}{}", key, number)] = value;
            number++;
        }
        std::ofstream("board.new") << report.dump(2) << '\n';
        std::filesystem::rename("board.new", "board.json");
    }

    Wire wire_;
    Fd control_ = udp_socket(8192);
    Fd broadcaster_ = udp_socket(12268);
    std::map<uint32_t, uint32_t> registers_;
    std::array<Sensor, sensors> sensors_;
    std::string manner_ = "fine"; // or silent, old, refusing or garbage
    bool announces_ = true;
    uint16_t sequence_ = 0;
    uint32_t hololink_requests_ = 0; // rounds of them to come, one after each broadcast
    bool hololink_is_busy_ = false;
    uint64_t orders_ = 0, requests_ = 0, writes_ = 0, resets_ = 0;
};

} // namespace

void board(const Arguments &arguments) { Board(arguments.at(0)).run(); }

} // namespace lowlat::test
