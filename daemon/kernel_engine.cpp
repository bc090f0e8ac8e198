// SPDX-License-Identifier: MIT
#include "daemon/kernel_engine.hpp"

#include "common/host/rdma.hpp"
#include "common/util/failure.hpp"
#include "daemon/log.hpp"
#include "daemon/module.hpp"
#include "user/memfd.hpp"

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include <algorithm>
#include <sys/ioctl.h>
#include <sys/stat.h>

namespace lowlat {
namespace {

template <size_t size> void copy_text(char (&field)[size], const std::string &text) { // NOLINT
    text.copy(field, size - 1);
}

class Attributes {
public:
    explicit Attributes(nlmsghdr *message) {
        check_netlink(genlmsg_parse(message, 0, table_.data(), LOWLAT_A_MAX, nullptr));
    }

    [[nodiscard]] nlattr *get(lowlat_attribute type) const { return table_.at(type); }

    [[nodiscard]] std::string bytes(lowlat_attribute type) const {
        if (get(type) == nullptr)
            return {};
        return {static_cast<const char *>(nla_data(get(type))),
                static_cast<size_t>(nla_len(get(type)))};
    }

    [[nodiscard]] std::string text(lowlat_attribute type) const {
        const std::string all = bytes(type);
        return all.substr(0, all.find('\0'));
    }

    template <typename T> [[nodiscard]] std::optional<T> value(lowlat_attribute type) const {
        T result{};
        if (nla_memcpy(&result, get(type), sizeof(result)) == 0)
            return std::nullopt;
        return result;
    }

    template <typename T> [[nodiscard]] std::vector<T> list(lowlat_attribute type) const {
        const std::string all = bytes(type);
        std::vector<T> result(all.size() / sizeof(T));
        all.copy(reinterpret_cast<char *>(result.data()), result.size() * sizeof(T));
        return result;
    }

    [[nodiscard]] uint32_t u32(lowlat_attribute type) const {
        return value<uint32_t>(type).value_or(0);
    }

private:
    std::array<nlattr *, LOWLAT_A_MAX + 1> table_{};
};

Observed parse_channel(nlmsghdr *message) {
    const Attributes attributes(message);
    Observed channel;
    channel.name = attributes.text(LOWLAT_A_NAME);
    channel.state = attributes.u32(LOWLAT_A_STATE);
    channel.generation = attributes.u32(LOWLAT_A_GENERATION);
    channel.settings =
        attributes.value<lowlat_settings>(LOWLAT_A_SETTINGS).value_or(lowlat_settings{});
    channel.note = attributes.bytes(LOWLAT_A_NOTE);
    channel.stride = attributes.u32(LOWLAT_A_STRIDE);
    channel.memory_size = attributes.value<uint64_t>(LOWLAT_A_MEMORY_SIZE).value_or(0);
    channel.path = attributes.value<lowlat_path>(LOWLAT_A_PATH);
    channel.holder = attributes.value<lowlat_holder>(LOWLAT_A_HOLDER);
    channel.workers = attributes.list<lowlat_worker_report>(LOWLAT_A_WORKERS);
    channel.has_standby = attributes.get(LOWLAT_A_STANDBY) != nullptr;
    channel.histogram = attributes.list<lowlat_bucket>(LOWLAT_A_HISTOGRAM);
    channel.worst = attributes.list<lowlat_worst>(LOWLAT_A_WORST);
    if (attributes.get(LOWLAT_A_DEVICE) != nullptr)
        channel.queue = {
            attributes.text(LOWLAT_A_DEVICE),
            attributes.u32(LOWLAT_A_QPN),
            attributes.value<uint32_t>(LOWLAT_A_RKEY),
            attributes.value<uint64_t>(LOWLAT_A_BASE),
            attributes.u32(LOWLAT_A_GROUPS),
            attributes.value<lowlat_datapath>(LOWLAT_A_DATAPATH).value_or(lowlat_datapath{})};
    channel.completion_error = attributes.value<lowlat_completion_error>(LOWLAT_A_COMPLETION_ERROR);
    channel.fault = attributes.u32(LOWLAT_A_FAULT);
    channel.wanted = attributes.value<lowlat_address>(LOWLAT_A_WANTED);

    std::array<nlattr *, LOWLAT_C_MAX + 1> counters{};
    if (nlattr *nest = attributes.get(LOWLAT_A_COUNTERS))
        check_netlink(nla_parse_nested(counters.data(), LOWLAT_C_MAX, nest, nullptr));
    for (size_t counter = LOWLAT_C_PAD + 1; counter < counters.size(); counter++)
        if (counters.at(counter) != nullptr)
            channel.counters.at(counter) = nla_get_u64(counters.at(counter));
    return channel;
}

void check_result(int error, const char *action, const std::string &name,
                  const std::string &reason = "") {
    if (error != 0)
        throw Failure(Cause::failed, "the module could not {} channel '{}': {}", action, name,
                      reason.empty()
                          ? describe_errno(error)
                          : fmt::format("{} ({})", printable(reason), describe_errno(error)));
}

[[noreturn]] void refuse_old_module(const std::string &what) {
    throw Failure(Cause::failed,
                  "the loaded module does not know {}; load the new one with: sudo lowlatd "
                  "--unload, once lowlatd is stopped",
                  what);
}

// For Engine::explain().
void check_set_up(int result) {
    if (result < 0)
        throw std::system_error(-result, std::generic_category(), "the module refused");
}

// lowlatd never touches these pages: a client may have made that a SIGBUS.
lowlat_ioc_memory for_ioctl(const Memfd &memory) {
    return {
        .address = reinterpret_cast<uintptr_t>(memory.base()), .fd = memory.fd(), .reserved = 0};
}

std::pair<dev_t, ino_t> inode_of(const Fd &file) {
    struct stat status {};
    if (fstat(file.get(), &status) != 0)
        throw std::system_error(errno, std::generic_category(), "examining its memory");
    return {status.st_dev, status.st_ino};
}

lowlat_ioc_bind bind_request(const std::string &name, const std::string &device,
                             const Memfd &memory) {
    lowlat_ioc_bind request{};
    copy_text(request.name, name);
    copy_text(request.device, device);
    request.memory = for_ioctl(memory);
    request.port = rdma_port;
    return request;
}

} // namespace

KernelEngine::KernelEngine()
    : device_(open_module()), requests_(NETLINK_GENERIC), events_(NETLINK_GENERIC),
      family_(check_netlink(genl_ctrl_resolve(requests_.get(), LOWLAT_GENL_NAME))) {
    events_.subscribe(check_netlink(
        genl_ctrl_resolve_grp(requests_.get(), LOWLAT_GENL_NAME, LOWLAT_GENL_EVENTS)));
}

template <typename Request> int KernelEngine::call(unsigned long command, Request &request) const {
    const int result = ioctl(device_.get(), command, &request);
    return result < 0 ? -errno : result;
}

NetlinkMessage KernelEngine::message(lowlat_command command, int flags) const {
    NetlinkMessage result(nlmsg_alloc_size(2 * size_t{LOWLAT_MAX_NOTE_SIZE}));
    if (!result || genlmsg_put(result.get(), NL_AUTO_PORT, NL_AUTO_SEQ, family_, 0, flags,
                               static_cast<uint8_t>(command), LOWLAT_ABI_VERSION) == nullptr)
        throw std::bad_alloc();
    return result;
}

NetlinkMessage KernelEngine::message(lowlat_command command, const std::string &name) const {
    NetlinkMessage result = message(command);
    check_netlink(nla_put_string(result.get(), LOWLAT_A_NAME, name.c_str()));
    return result;
}

Engine::Needs KernelEngine::measure(const lowlat_settings &settings) const {
    lowlat_ioc_measure request{.settings = settings, .memory_size = 0, .memory_left = 0};
    if (call(LOWLAT_IOC_MEASURE, request) != 0)
        refuse_old_module("these settings");
    return {request.memory_size, request.memory_left};
}

std::string_view KernelEngine::memory_advice() const {
    return ", or raise /sys/module/lowlat/parameters/max_pinned_mib";
}

void KernelEngine::create(const std::string &name, const lowlat_settings &settings,
                          const std::string &device, const std::string &note) try {
    const Needs needs = measure(settings);
    if (needs.memory_size > needs.memory_left)
        check_set_up(-EDQUOT);
    const auto memory = Memfd::create(name, needs.memory_size);
    memory.populate();

    lowlat_ioc_create request{};
    copy_text(request.name, name);
    copy_text(request.device, device);
    request.settings = settings;
    request.memory = for_ioctl(memory);
    request.note = reinterpret_cast<uintptr_t>(note.data());
    request.note_size = static_cast<uint32_t>(note.size());
    request.port = rdma_port;
    check_set_up(call(LOWLAT_IOC_CREATE, request));
} catch (const std::system_error &error) {
    explain(error, name, settings, device);
}

Fd KernelEngine::memory_of(const std::string &name) const {
    lowlat_ioc_get_memory request{};
    copy_text(request.name, name);
    const int result = call(LOWLAT_IOC_GET_MEMORY, request);
    check_result(std::max(-result, 0), "hand over the memory of", name);
    return Fd(result);
}

int KernelEngine::bind_fresh_memory(const Observed &channel, const std::string &device) {
    if (channel.holder)
        return -EUCLEAN;
    OldMemory &old = old_memories_[channel.name];
    old.expect_emptied();
    Fd damaged = memory_of(channel.name);
    const auto memory = Memfd::create(channel.name, channel.memory_size);
    memory.populate();

    auto request = bind_request(channel.name, device, memory);
    const int result = call(LOWLAT_IOC_BIND, request);
    // The result does not tell: the memory may have been replaced and the device then refused.
    if (inode_of(memory_of(channel.name)) != inode_of(damaged)) {
        old.empty(std::move(damaged));
        log("channel {}: a client damaged its memory, which has been replaced", channel.name);
    }
    return result;
}

void KernelEngine::bind(const Observed &channel, const std::string &device) try {
    const auto memory = Memfd::map(memory_of(channel.name));
    auto request = bind_request(channel.name, device, memory);
    const int result = call(LOWLAT_IOC_BIND, request);
    check_set_up(result == -EUCLEAN ? bind_fresh_memory(channel, device) : result);
} catch (const std::system_error &error) {
    explain(error, channel.name, channel.settings, device);
}

Attachment KernelEngine::attach(const Observed &channel, const lowlat_holder &holder,
                                uint32_t flags, uint32_t worker) try {
    for (bool replaced = false;; replaced = true) {
        const auto memory = Memfd::map(memory_of(channel.name));
        lowlat_ioc_attach request{};
        copy_text(request.name, channel.name);
        request.holder = holder;
        request.memory = for_ioctl(memory);
        request.flags = flags;
        request.worker = worker;

        const int result = call(LOWLAT_IOC_ATTACH, request);
        // The lease is also the notify and kick descriptors.
        if (Fd lease(result); lease)
            return {memory.share(), lease.duplicate(), lease.duplicate(), std::move(lease)};
        check_set_up(result == -EUCLEAN && !replaced ? bind_fresh_memory(channel, "") : result);
    }
} catch (const std::system_error &error) {
    explain(error, channel.name, channel.settings, "");
}

void KernelEngine::ask(const NetlinkMessage &request, const char *action, const std::string &name,
                       const NetlinkSocket::Reader &read) {
    const int error = requests_.request(request, read);
    check_result(error, action, name, requests_.reason());
}

void KernelEngine::connect(const std::string &name, const std::optional<lowlat_path> &path) {
    const auto request = message(LOWLAT_CMD_CONNECT, name);
    if (path)
        check_netlink(nla_put(request.get(), LOWLAT_A_PATH, sizeof(*path), &*path));
    ask(request, "connect", name);
}

void KernelEngine::set_packet_sizes(const std::string &name, lowlat_packet_sizes sizes) {
    const auto request = message(LOWLAT_CMD_SET_PACKET_SIZES, name);
    check_netlink(nla_put(request.get(), LOWLAT_A_PACKET_SIZES, sizeof(sizes), &sizes));
    // An upgrade leaves the earlier module loaded, which has no use for them.
    if (const int error = requests_.request(request); error != EOPNOTSUPP)
        check_result(error, "set the packet sizes of", name, requests_.reason());
}

void KernelEngine::set_fallback(const std::string &name,
                                const std::optional<lowlat_fallback> &rule) {
    const auto request = message(LOWLAT_CMD_SET_FALLBACK, name);
    if (rule)
        check_netlink(nla_put(request.get(), LOWLAT_A_FALLBACK, sizeof(*rule), &*rule));
    ask(request, "set the fallback of", name);
}

void KernelEngine::ask_if_known(const NetlinkMessage &request, const char *action,
                                const std::string &name, const NetlinkSocket::Reader &read) {
    const int error = requests_.request(request, read);
    if (error == EOPNOTSUPP)
        refuse_old_module(fmt::format("how to {} a channel", action));
    check_result(error, action, name, requests_.reason());
}

void KernelEngine::set_standby(const std::string &name, bool waits) {
    const auto request = message(LOWLAT_CMD_SET_STANDBY, name);
    if (waits)
        check_netlink(nla_put_flag(request.get(), LOWLAT_A_STANDBY));
    ask_if_known(request, "note a standby for", name);
}

void KernelEngine::retune(const std::string &name, const lowlat_settings &settings) {
    const auto request = message(LOWLAT_CMD_RETUNE, name);
    check_netlink(nla_put(request.get(), LOWLAT_A_SETTINGS, sizeof(settings), &settings));
    ask_if_known(request, "change the settings of", name);
}

void KernelEngine::start_run(const std::string &name) {
    ask_if_known(message(LOWLAT_CMD_START_RUN, name), "reset the statistics of", name);
}

std::vector<lowlat_miss> KernelEngine::misses(const std::string &name) {
    std::vector<lowlat_miss> entries;
    ask_if_known(
        message(LOWLAT_CMD_GET_MISSES, name), "list the misses of", name,
        [&](nlmsghdr *reply) { entries = Attributes(reply).list<lowlat_miss>(LOWLAT_A_MISSES); });
    return entries;
}

Attachment KernelEngine::tap(const std::string &name, uint32_t snap_length) {
    lowlat_ioc_tap request{};
    copy_text(request.name, name);
    request.snap_length = snap_length;
    const int result = call(LOWLAT_IOC_TAP, request);
    if (result == -ENOTTY)
        refuse_old_module("how to record");
    if (result == -EBUSY)
        refuse_second("recorder", name);
    check_result(std::max(-result, 0), "tap", name);
    Fd file(result);
    return {file.duplicate(), file.duplicate(), file.duplicate(), std::move(file)};
}

void KernelEngine::set_route(const std::string &name, const lowlat_path &path) {
    const auto request = message(LOWLAT_CMD_SET_ROUTE, name);
    check_netlink(nla_put(request.get(), LOWLAT_A_PATH, sizeof(path), &path));
    ask(request, "make a route for", name);
}

std::optional<std::vector<lowlat_address>> KernelEngine::destinations(const std::string &name) {
    std::vector<lowlat_address> addresses;
    const int error =
        requests_.request(message(LOWLAT_CMD_GET_DESTINATIONS, name), [&](nlmsghdr *reply) {
            addresses = Attributes(reply).list<lowlat_address>(LOWLAT_A_DESTINATIONS);
        });
    if (error == EOPNOTSUPP)
        return std::nullopt;
    check_result(error, "list the routes of", name, requests_.reason());
    return addresses;
}

void KernelEngine::join(const std::string &name, const lowlat_address &group) {
    const auto request = message(LOWLAT_CMD_JOIN, name);
    check_netlink(nla_put(request.get(), LOWLAT_A_ADDRESS, sizeof(group), &group));
    ask(request, "join a group for", name);
}

void KernelEngine::set_note(const std::string &name, const std::string &note) {
    const auto request = message(LOWLAT_CMD_SET_NOTE, name);
    check_netlink(
        nla_put(request.get(), LOWLAT_A_NOTE, static_cast<int>(note.size()), note.data()));
    ask(request, "keep the settings of", name);
}

void KernelEngine::remove(const std::string &name) {
    ask(message(LOWLAT_CMD_REMOVE, name), "remove", name);
    old_memories_.erase(name);
}

std::vector<Observed> KernelEngine::observe() {
    std::vector<Observed> channels;
    const auto collect = [&](nlmsghdr *reply) { channels.push_back(parse_channel(reply)); };
    ask(message(LOWLAT_CMD_GET, NLM_F_DUMP), "list", "*", collect);
    return channels;
}

Observed KernelEngine::observe(const std::string &name) {
    Observed channel;
    const auto collect = [&](nlmsghdr *reply) { channel = parse_channel(reply); };
    ask(message(LOWLAT_CMD_GET, name), "report on", name, collect);
    return channel;
}

bool KernelEngine::read_events(const Listener &listener) {
    bool changed = false;
    const bool complete = events_.read_events([&](nlmsghdr *event) {
        const Attributes attributes(event);
        const uint8_t command = genlmsg_hdr(event)->cmd;
        changed = changed || command == LOWLAT_CMD_DEVICE_EVENT;
        if (command == LOWLAT_CMD_ROUTE_EVENT)
            listener.on_wanted_route(attributes.text(LOWLAT_A_NAME));
        if (command == LOWLAT_CMD_VACANCY_EVENT)
            listener.on_vacancy(attributes.text(LOWLAT_A_NAME));
        if (command == LOWLAT_CMD_STATE_EVENT)
            listener.on_state(attributes.text(LOWLAT_A_NAME), attributes.u32(LOWLAT_A_STATE),
                              attributes.u32(LOWLAT_A_GENERATION));
    });
    if (!complete)
        for (const Observed &channel : observe())
            listener.on_state(channel.name, channel.state, channel.generation);
    return changed || !complete;
}

} // namespace lowlat
