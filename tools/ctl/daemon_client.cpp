// SPDX-License-Identifier: MIT
#include "tools/ctl/daemon_client.hpp"

namespace lowlat {

bus::Message DaemonClient::new_call(const char *method) {
    sd_bus_message *request = nullptr;
    bus::check(sd_bus_message_new_method_call(connection_.get(), &request, bus::name, bus::path,
                                              bus::interface, method));
    return bus::Message(request);
}

bus::Message DaemonClient::send(const bus::Message &request) {
    sd_bus_error error{};
    const Handle<sd_bus_error, sd_bus_error_free> owner(&error);
    sd_bus_message *reply = nullptr;
    if (sd_bus_call(connection_.get(), request.get(), 0, &error, &reply) >= 0)
        return bus::Message(reply);

    const std::string_view name = error.name != nullptr ? error.name : "";
    const char *text = error.message != nullptr ? error.message : "no reason given";
    if (name == SD_BUS_ERROR_SERVICE_UNKNOWN || name == SD_BUS_ERROR_NAME_HAS_NO_OWNER ||
        name == SD_BUS_ERROR_NO_REPLY)
        throw DaemonAbsent();
    if (name == SD_BUS_ERROR_UNKNOWN_METHOD)
        throw DaemonTooOld();
    if (name.starts_with("org.lowlat.") || name == SD_BUS_ERROR_FAILED)
        throw Failure(cause_of_bus_error(name), "{}", text);
    throw Failure(Cause::failed, "lowlatd did not answer ({}); see: systemctl status lowlatd",
                  text);
}

} // namespace lowlat
