// SPDX-License-Identifier: MIT
// Calls to lowlatd.
#pragma once

#include "common/report/bus.hpp"

namespace lowlat {

class DaemonClient {
public:
    template <typename Result, typename... Arguments>
    Result call(const char *method, const Arguments &...arguments) {
        const bus::Message request = new_call(method);
        (bus::append(request.get(), arguments), ...);
        return bus::read<Result>(send(request).get());
    }

private:
    bus::Message new_call(const char *method);
    bus::Message send(const bus::Message &request);

    bus::Connection connection_ = bus::connect_to_system_bus();
};

class DaemonTooOld : public Failure {
public:
    DaemonTooOld()
        : Failure(Cause::failed, "the lowlatd that is running is too old for this; upgrade it, or "
                                 "run: sudo systemctl restart lowlatd") {}
};

class DaemonAbsent : public Failure {
public:
    DaemonAbsent()
        : Failure(Cause::failed,
                  "lowlatd is not running; start it with: sudo systemctl start lowlatd") {}
};

} // namespace lowlat
