// SPDX-License-Identifier: MIT
#include "tests/connectx/vfio_user.hpp"

#include <cstring>
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

namespace lowlat::connectx {
namespace {

enum Command : uint16_t {
    version = 1,
    dma_map = 2,
    dma_unmap = 3,
    get_device_info = 4,
    get_region_info = 5,
    get_irq_info = 7,
    set_irqs = 8,
    region_read = 9,
    region_write = 10,
    device_reset = 13,
};

struct Header {
    enum Flags : uint32_t { is_reply = 1, wants_no_reply = 0x10 };
    uint16_t id, command;
    uint32_t size, flags, error;
};

struct DmaMap {
    uint32_t size_of_this, flags;
    uint64_t offset, address, size;
};

struct DmaUnmap {
    uint32_t size_of_this, flags;
    uint64_t address, size;
};

struct RegionAccess {
    uint64_t offset;
    uint32_t region, size;
};

// vfio_irq_set, without its flexible array.
struct IrqSet {
    uint32_t size_of_this, flags, index, start, count;
};

template <typename T> T decode(View bytes) {
    T value{};
    std::memcpy(&value, part(bytes, 0, sizeof(value)).data(), sizeof(value));
    return value;
}

template <typename T> Bytes encode(const T &value, View more = {}) {
    Bytes bytes(sizeof(value) + more.size());
    std::memcpy(bytes.data(), &value, sizeof(value));
    copy(more, rest(Span(bytes), sizeof(value)));
    return bytes;
}

constexpr size_t express_at = 0x60;
constexpr size_t msix_at = 0x9c;

// A ConnectX-7 on 16 lanes of PCIe 4.
Bytes initial_configuration() {
    Bytes space(PCI_CFG_SPACE_EXP_SIZE);
    const auto put = [&](size_t offset, uint32_t value) {
        copy(encode(value), rest(Span(space), offset));
    };
    put(PCI_VENDOR_ID, 0x1021'15b3);
    put(PCI_COMMAND, PCI_STATUS_CAP_LIST << 16U);
    put(PCI_CLASS_REVISION, 0x0200'0000);
    put(PCI_BASE_ADDRESS_0, PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH);
    put(PCI_SUBSYSTEM_VENDOR_ID, 0x0001'15b3);
    put(PCI_CAPABILITY_LIST, express_at);
    put(express_at, 2U << 16U | msix_at << 8U | PCI_CAP_ID_EXP);
    put(express_at + PCI_EXP_DEVCAP, PCI_EXP_DEVCAP_RBER | 2U);
    put(express_at + PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_RELAX_EN);
    put(express_at + PCI_EXP_LNKCAP, 16U << 4U | PCI_EXP_LNKCAP_SLS_16_0GB);
    put(express_at + PCI_EXP_LNKCTL, (PCI_EXP_LNKSTA_NLW_X8 * 2U | PCI_EXP_LNKSTA_CLS_16_0GB)
                                         << 16U);
    put(express_at + PCI_EXP_LNKCAP2, 0x1e);
    put(msix_at, (interrupt_vectors - 1) << 16U | PCI_CAP_ID_MSIX);
    put(msix_at + PCI_MSIX_TABLE, 0x2000);
    put(msix_at + PCI_MSIX_PBA, 0x3000);
    return space;
}

Bytes describe_region(View body) {
    auto info = decode<vfio_region_info>(body);
    const uint64_t size = info.index == VFIO_PCI_BAR0_REGION_INDEX     ? bar_size
                          : info.index == VFIO_PCI_CONFIG_REGION_INDEX ? PCI_CFG_SPACE_EXP_SIZE
                                                                       : 0;
    const uint32_t flags = size != 0 ? VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE : 0;
    return encode(vfio_region_info{sizeof(info), flags, info.index, 0, size, 0});
}

// QEMU warns of a card that cannot report PCIe errors.
Bytes describe_interrupts(View body) {
    vfio_irq_info info{sizeof(info), VFIO_IRQ_INFO_EVENTFD, decode<vfio_irq_info>(body).index, 0};
    if (info.index == VFIO_PCI_MSIX_IRQ_INDEX)
        info.count = interrupt_vectors;
    else if (info.index == VFIO_PCI_ERR_IRQ_INDEX)
        info.count = 1;
    return encode(info);
}

} // namespace

PciFunction::PciFunction(Card &card, Fd socket, Handlers handlers)
    : card_(card), socket_(std::move(socket)), handlers_(std::move(handlers)),
      configuration_(initial_configuration()) {
    card.interrupt = [this](uint32_t vector) { eventfd_write(interrupts_.at(vector).get(), 1); };
}

// Memory that comes with no file, such as a ROM, is none that a driver would give the card.
void PciFunction::map_dma(View body, const std::vector<Fd> &fds) {
    struct stat file {};
    if (fds.empty() || fstat(fds[0].get(), &file) != 0)
        return;
    Span &ram = ram_[file.st_ino];
    if (ram.empty()) {
        const auto size = static_cast<size_t>(file.st_size);
        void *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fds[0].get(), 0);
        if (start == MAP_FAILED)
            throw std::system_error(errno, std::generic_category(), "mapping the guest's RAM");
        ram = {static_cast<uint8_t *>(start), size};
    }
    const auto request = decode<DmaMap>(body);
    card_.memory.map(request.address, part(ram, request.offset, request.size),
                     (request.flags & VFIO_DMA_MAP_FLAG_WRITE) != 0);
}

void PciFunction::set_interrupts(View body, std::vector<Fd> &fds) {
    const auto request = decode<IrqSet>(body);
    if (request.index != VFIO_PCI_MSIX_IRQ_INDEX)
        return;
    const uint32_t count = request.count != 0 ? request.count : interrupt_vectors - request.start;
    fds.resize(count);
    for (uint32_t each = 0; each < count; each++)
        interrupts_.at(request.start + each) = std::move(fds[each]);
}

Bytes PciFunction::read_region(View body) {
    const auto request = decode<RegionAccess>(body);
    if (request.region == VFIO_PCI_CONFIG_REGION_INDEX)
        return encode(request, part(View(configuration_), request.offset, request.size));
    return encode(request, read_register(card_, request.offset, request.size));
}

void PciFunction::write_region(View body) {
    const auto request = decode<RegionAccess>(body);
    const View bytes = part(body, sizeof(request), request.size);
    if (request.region != VFIO_PCI_CONFIG_REGION_INDEX)
        write_register(card_, request.offset, bytes);
    else if (request.offset == request_register)
        handlers_.on_request();
    else if (request.offset == PCI_COMMAND || request.offset == express_at + PCI_EXP_DEVCTL)
        copy(bytes.first(std::min<size_t>(2, bytes.size())),
             rest(Span(configuration_), request.offset));
}

Bytes PciFunction::answer(uint16_t command, View body, std::vector<Fd> &fds) {
    switch (command) {
    case version:
        return encode(uint32_t{0}, encode(R"({"capabilities":{"max_msg_fds":8}})"));
    case dma_map:
        map_dma(body, fds);
        return {};
    case dma_unmap: {
        const auto request = decode<DmaUnmap>(body);
        const bool all = (request.flags & VFIO_DMA_UNMAP_FLAG_ALL) != 0;
        card_.memory.unmap(request.address, all ? UINT64_MAX : request.size);
        return encode(request);
    }
    case get_device_info:
        return encode(std::array<uint32_t, 4>{16, VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
                                              VFIO_PCI_NUM_REGIONS, VFIO_PCI_NUM_IRQS});
    case get_region_info:
        return describe_region(body);
    case get_irq_info:
        return describe_interrupts(body);
    case set_irqs:
        set_interrupts(body, fds);
        return {};
    case region_read:
        return read_region(body);
    case region_write:
        try {
            write_region(body);
        } catch (const std::exception &fault) {
            handlers_.on_fault(fault);
        }
        return encode(decode<RegionAccess>(body));
    case device_reset:
        return {};
    default:
        throw Fault("the unknown vfio-user command {}", command);
    }
}

bool PciFunction::serve() {
    Header header{};
    iovec into{&header, sizeof(header)};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(interrupt_vectors * sizeof(int))> control{};
    msghdr message{nullptr, 0, &into, 1, control.data(), control.size(), 0};
    if (recvmsg(fd(), &message, MSG_WAITALL) != sizeof(header))
        return false;
    std::vector<Fd> fds;
    if (const cmsghdr *rights = CMSG_FIRSTHDR(&message))
        for (View left(CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0)); !left.empty();
             left = rest(left, sizeof(int)))
            fds.emplace_back(decode<int>(left));

    Bytes body(header.size - sizeof(header));
    if (!body.empty() && recv(fd(), body.data(), body.size(), MSG_WAITALL) != std::ssize(body))
        return false;
    body = answer(header.command, body, fds);
    if ((header.flags & Header::wants_no_reply) != 0)
        return true;
    const auto size = static_cast<uint32_t>(sizeof(header) + body.size());
    const Bytes reply = encode(Header{header.id, header.command, size, Header::is_reply, 0}, body);
    return send(fd(), reply.data(), reply.size(), MSG_NOSIGNAL) == std::ssize(reply);
}

} // namespace lowlat::connectx
