// SPDX-License-Identifier: MIT
// Any bytes are diagnosed or refused, and a snapshot of them says the same. This is libFuzzer's
// entry point, and the seeded test's.
#include "host/doctor/input.hpp"
#include "host/doctor/render.hpp"
#include "model/failure.hpp"

#include <algorithm>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    using namespace lowlat::doctor;
    const auto report = [](const Host &host) {
        const Case one{"input", host, diagnose(host)};
        return render_case(one) + render_findings(compare(one, one));
    };
    Host host;
    try {
        host = parse_input({reinterpret_cast<const char *>(data), size});
    } catch (const lowlat::Failure &refusal) {
        if (refusal.exit_status() != 2)
            throw;
        return 0;
    }
    const std::string text = report(host);
    if (!std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }))
        throw std::logic_error("the report is not safe to print");
    if (report(parse_input(write_snapshot(host))) != text)
        throw std::logic_error("the snapshot says something else");
    return 0;
}
