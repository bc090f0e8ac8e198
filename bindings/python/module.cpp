// SPDX-License-Identifier: MIT
// lowlat._core. Its types are in lowlat/_core.pyi.
#include "bindings/python/channel_type.hpp"
#include "bindings/python/record.hpp"
#include "bindings/python/slot_types.hpp"

namespace lowlat::python {
namespace {

py::object open(const std::string &name, bool sleep, bool keep_hot, bool standby) {
    return NativeType<Session>::make(name, (sleep ? LOWLAT_SLEEP : 0) |
                                               (keep_hot ? LOWLAT_KEEP_HOT : 0) |
                                               (standby ? LOWLAT_STANDBY : 0));
}

py::tuple read_record(const std::string &path) {
    const WholeRecord record = read_whole_record(path);
    return py::make_tuple(py::bytes(record.packets), py::bytes(record.payloads), record.slot_size,
                          record.is_cut_off);
}

} // namespace

PYBIND11_MODULE(_core, module) {
    py::register_local_exception_translator(translate);
    module.attr("release") = LOWLAT_RELEASE;
    module.attr("Channel") = channel_type::define();
    module.attr("Message") = slot_types::define_message();
    module.attr("Buffer") = slot_types::define_buffer();
    module.def("open", open, "Attaches to a channel, or to a stripe such as 'a,b'.",
               py::arg("name"), py::kw_only(), py::arg("sleep") = false,
               py::arg("keep_hot") = false, py::arg("standby") = false);
    module.def("read_record", read_record);
}

} // namespace lowlat::python
