// SPDX-License-Identifier: MIT
// How a figure and its ceiling grow with the number of NICs.
#include "tools/bench/measure/result.hpp"

namespace lowlat::bench {

std::optional<double> Scene::ceiling_bytes_per_second(uint32_t nics) const {
    const auto mbps = nics <= ceilings_mbps.size() ? ceilings_mbps[nics - 1] : std::nullopt;
    return mbps ? std::optional(static_cast<double>(*mbps) * 1e6 / 8) : std::nullopt;
}

Growth Result::growth(const Point &point, const Contender &contender) const {
    // 0 if it was not measured.
    const auto rate_over = [&](uint32_t nics) {
        for (const Point &other : points) {
            const auto same = std::ranges::find(other.contenders, contender.name, &Contender::name);
            if (other.nics == nics && other.size == point.size && other.batch == point.batch &&
                other.idle_channels == point.idle_channels && same != other.contenders.end())
                return same->messages_per_second.value_or(0);
        }
        return 0.0;
    };
    const double rate = rate_over(point.nics);
    const double one = rate_over(1);
    const double one_fewer = rate_over(point.nics - 1);
    if (rate == 0 || one == 0)
        return {};
    if (one_fewer == 0)
        return {rate / one, std::nullopt};
    return {rate / one, rate / one_fewer, rate - one_fewer < one / 2};
}

} // namespace lowlat::bench
