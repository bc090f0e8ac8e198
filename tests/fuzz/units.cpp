// SPDX-License-Identifier: MIT
// The input goes to every parser of a word, and its lines of KEY=VALUE to the settings.
#include "common/util/units.hpp"

#include "common/config/settings.hpp"
#include "common/host/cpu_set.hpp"
#include "common/util/words.hpp"
#include "tests/fuzz/target.hpp"
#include "tools/tune/journal.hpp"

#include <bitset>
#include <cmath>

namespace lowlat::fuzz {
namespace {

using Scales = std::map<std::string_view, uint64_t>;
using Number = std::optional<uint64_t>;

constexpr const char *decimal_digits = "0123456789";
constexpr size_t none = std::string_view::npos;

// The oracles use strtoull() and long multiplication, which the parsers do not.
Number whole_number(const std::string &digits, int base) {
    if (digits.empty() ||
        digits.find_first_not_of(base == 10 ? decimal_digits : "0123456789abcdefABCDEF") != none)
        return std::nullopt;
    errno = 0;
    const uint64_t value = std::strtoull(digits.c_str(), nullptr, base);
    return errno == 0 ? Number(value) : std::nullopt;
}

Number expected_number(const std::string &text) {
    const bool hex = text.size() > 1 && text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    return hex ? whole_number(text.substr(2), 16) : whole_number(text, 10);
}

std::string multiplied(std::string digits, uint64_t factor) {
    uint64_t carry = 0;
    for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit, carry /= 10) {
        carry += static_cast<uint64_t>(*digit - '0') * factor;
        *digit = static_cast<char>('0' + carry % 10);
    }
    return std::to_string(carry) + digits;
}

Number scaled(std::string digits, uint64_t scale) {
    if (digits.ends_with(' '))
        digits.pop_back();
    size_t places = 0;
    if (const size_t point = digits.find('.'); point != none)
        places = digits.erase(point, 1).size() - point;
    if (!whole_number(digits, 10))
        return std::nullopt;
    const std::string product = multiplied(digits, scale);
    if (product.find_first_not_of('0', product.size() - places) != none)
        return std::nullopt;
    return whole_number(product.substr(0, product.size() - places), 10);
}

Number expected_quantity(const std::string &text, const Scales &scales) {
    for (const auto &[unit, scale] : scales)
        if (text.ends_with(unit))
            if (const Number value = scaled(text.substr(0, text.size() - unit.size()), scale))
                return value;
    return std::nullopt;
}

Number expected_size(const std::string &text) {
    static const Scales scales = {{"B", 1},          {"k", 1024},        {"K", 1024},
                                  {"KiB", 1024},     {"M", 1048576},     {"MiB", 1048576},
                                  {"G", 1073741824}, {"GiB", 1073741824}};
    return expected_number(text) ? expected_number(text) : expected_quantity(text, scales);
}

Number expected_duration(const std::string &text) {
    static const Scales scales = {{"ns", 1},         {"us", 1000},    {"\u00b5s", 1000},
                                  {"\u03bcs", 1000}, {"ms", 1000000}, {"s", 1000000000}};
    return text == "0" ? 0 : expected_quantity(text, scales);
}

void check_numbers(const std::string &text) {
    require(parse_number(text) == expected_number(text), "a number has its value");
    require(parse_size(text) == expected_size(text), "a size has its value");
    require(parse_duration_ns(text) == expected_duration(text), "a duration has its value");
    for (const Number &ns : {parse_number(text), parse_duration_ns(text)}) {
        if (!ns)
            continue;
        require(parse_duration_ns(write_duration(*ns)) == ns, "a duration is written exactly");
        // The largest round up, to more than can be read.
        if (*ns > UINT64_MAX / 2)
            continue;
        const auto shown = static_cast<double>(expected_duration(show_duration(*ns)).value());
        require(std::abs(shown - static_cast<double>(*ns)) <= shown / 200,
                "a duration is shown to three digits");
    }
}

template <typename T> std::optional<T> parse_and_write(const std::string &text) {
    const auto value = T::parse(text);
    require(!value || (is_printable(text) && T::parse(value->text()) == value),
            "an address reads back as itself");
    return value;
}

void check_subnet(const Subnet &subnet, const std::string &text) {
    const size_t slash = text.find('/');
    const uint64_t written_bits = text.find(':') == none ? 32 : 128;
    const uint64_t free_bits =
        slash == none ? 0 : written_bits - expected_number(text.substr(slash + 1)).value();
    for (size_t bit = 0; bit < 8 * subnet.address.bytes().size(); bit++) {
        Address other = subnet.address;
        other.gid.at(15 - bit / 8) ^= static_cast<uint8_t>(1U << bit % 8);
        require(subnet.contains(other) ==
                    (bit < free_bits && other.family() == subnet.address.family()),
                "a subnet holds what differs only after its prefix");
    }
}

void check_addresses(const std::string &text) {
    if (const auto address = parse_and_write<Address>(text))
        require(Address::parse(address->gid_text()) == address &&
                    Address::from_bytes(address->bytes()) == address,
                "an address's other forms mean the same");
    if (const auto endpoint = parse_and_write<Endpoint>(text))
        require(endpoint->port != 0 &&
                    endpoint->port == expected_number(text.substr(text.rfind(':') + 1)),
                "an endpoint has its port");
    if (const auto subnet = parse_and_write<Subnet>(text))
        check_subnet(*subnet, text);
}

void check_cpus(const std::string &text) {
    const sys::CpuSet masked = sys::parse_cpu_mask(text);
    require(sys::parse_cpu_list(sys::write_cpu_list(masked)) == masked, "a mask makes a list");

    const auto order = sys::parse_cpu_order(text);
    if (!order)
        return;
    std::bitset<sys::most_cpus> expected;
    for (const auto range : sys::split(text, ",")) {
        const auto ends = sys::split(range, "- \t\r\n");
        const uint64_t first = expected_number(std::string(ends.at(0))).value();
        const uint64_t last = expected_number(std::string(ends.back())).value();
        require(ends.size() <= 2 && first <= last && last < sys::most_cpus, "a range is valid");
        expected |= ~decltype(expected)() >> (sys::most_cpus - 1 - last + first) << first;
    }
    const sys::CpuSet cpus(order->begin(), order->end());
    require(order->size() == expected.count() && cpus.size() == order->size() &&
                std::ranges::all_of(cpus, [&](uint32_t cpu) { return expected.test(cpu); }),
            "a list has each CPU of its ranges once");
    require(sys::parse_cpu_mask(sys::write_cpu_mask(cpus)) == cpus, "a list makes a mask");
}

void check_journal(const std::string &text) {
    const auto journal = unless_refused([&] { return tune::parse_journal(text); });
    if (!journal)
        return;
    const tune::Journal again = tune::parse_journal(sys::write_tuning(journal->tuning) +
                                                    tune::write_changes(journal->changes));
    require(again.tuning == journal->tuning && again.changes.files == journal->changes.files &&
                again.changes.tasks == journal->changes.tasks,
            "a journal reads back as itself");
}

void check_values(const Words &words, const Settings &settings) {
    const auto has = [&](const char *key, Number (*expected)(const std::string &), Number value) {
        require(!words.contains(key) || expected(words.at(key)) == value,
                "a setting has the value that was given");
    };
    const Peer peer = settings.peer.value_or(Peer{});
    has("slots", expected_number, settings.slots);
    has("slot_size", expected_size, settings.slot_size);
    has("cpu", expected_number, settings.cpu);
    has("batch", expected_number, settings.batch);
    has("qkey", expected_number, settings.qkey);
    has("traffic_class", expected_number, settings.traffic_class);
    has("turnaround_budget", expected_duration, settings.budget_ns);
    has("idle", expected_duration,
        settings.idle_ns == LOWLAT_IDLE_NEVER ? std::nullopt : Number(settings.idle_ns));
    has("psn", expected_number, peer.psn);
    has("mtu", expected_size, peer.mtu);
    // A group has only one QP number.
    if (!peer.address.is_multicast())
        has("qpn", expected_number, peer.qpn);
}

void check_settings(const std::string &text) {
    Words words;
    for (auto line : sys::split(text, "\n")) {
        const std::string key(sys::take(line, '='));
        words[key] = line;
    }
    const auto settings = unless_refused([&] { return Settings::from_words(words); });
    if (!settings)
        return;
    check_values(words, *settings);
    const Words written = settings->to_words();
    require(Settings::from_words(written) == *settings, "settings read back as themselves");
    for (const auto &[key, value] : written)
        require(is_printable(value), "a setting is safe to print");
}

} // namespace

void check(std::string_view input) {
    const std::string text(input);
    check_numbers(text);
    check_addresses(text);
    check_cpus(text);
    // A refusal is slow under the sanitizers, and these two refuse every single word.
    if (sys::contains(text, "lowlat-tune"))
        check_journal(text);
    if (sys::contains(text, "="))
        check_settings(text);
}

std::vector<std::string> seeds() {
    const std::string hsb =
        "wire=hsb\ndevice=mlx5_0\nengine=user\nslots=64\nslot_size=1.5K\ncpu=3\n"
        "turnaround_budget=4us\nmetadata=true\npeer=192.0.2.2\nqpn=2\npsn=7";
    const std::string rc = "wire=rc\nbatch=8\nidle=never\nreflect=true\nuser=me\ngroup=10\n"
                           "peer=2001:db8::2\nqpn=0x11\nmtu=1KiB\ntraffic_class=104";
    const std::string ud = "wire=ud\nqkey=0x1234\nmulticast=239.1.1.1, ff0e::1\nidle=2.5 ms\n"
                           "listen=[::]:7471\nallow=192.0.2.0/24,2001:db8::/32";
    const std::string journal =
        "lowlat-tune 1\ncpus 3,2 # two\nhuge-pages 64\nfile /sys/a 0 1\ntask 7 99 0-3 0-1\n";
    return {"18446744073709551615",
            "0xffffffffffffffff",
            "18446744073.709551615s",
            "0.25 GiB",
            "3.5\u00b5s",
            "192.0.2.1:7471",
            "[fd00::1]:65535",
            "192.0.2.0/24",
            "2001:db8::/32",
            "::ffff:192.0.2.0/120",
            "0-3, 8,2",
            "1,0000010f",
            "wire=rc\ndial=192.0.2.1:7471",
            hsb,
            rc,
            ud,
            journal};
}

} // namespace lowlat::fuzz
