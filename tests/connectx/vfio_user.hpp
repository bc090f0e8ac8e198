// SPDX-License-Identifier: MIT
// Serves a card to QEMU as a PCI function, by the vfio-user protocol.
#pragma once

#include "common/util/handle.hpp"
#include "tests/connectx/card.hpp"

#include <sys/types.h>

namespace lowlat::connectx {

class PciFunction {
public:
    struct Handlers {
        std::function<void(const std::exception &)> on_fault;
        std::function<void()> on_request; // the guest has written `request_register`
    };

    // In configuration space, which the guest can write whatever state the driver is in.
    static constexpr size_t request_register = 0xf0;

    PciFunction(Card &card, Fd socket, Handlers handlers);

    [[nodiscard]] int fd() const { return socket_.get(); }

    // Serves one message. Returns false once QEMU has gone.
    bool serve();

private:
    Bytes answer(uint16_t command, View body, std::vector<Fd> &fds);
    void map_dma(View body, const std::vector<Fd> &fds);
    void set_interrupts(View body, std::vector<Fd> &fds);
    Bytes read_region(View body);
    void write_region(View body);

    Card &card_;
    Fd socket_;
    Handlers handlers_;
    Bytes configuration_;
    std::array<Fd, interrupt_vectors> interrupts_;
    std::map<ino_t, Span> ram_; // each file is mapped once, however many parts an IOMMU maps
};

} // namespace lowlat::connectx
