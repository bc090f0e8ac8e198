// SPDX-License-Identifier: MIT
// The matrix that `nvidia-smi topo -m` prints:
//
//           GPU0  GPU1  NIC0  CPU Affinity  NUMA Affinity
//   GPU0     X    NV4   PIX   0-15          0
//   GPU1    NV4    X    SYS   16-31         1
//   NIC0    PIX   SYS    X
//
//     NIC0: mlx5_0
#include "common/util/failure.hpp"
#include "common/util/words.hpp"
#include "tools/doctor/hardware.hpp"
#include "tools/doctor/input.hpp"

#include <algorithm>
#include <set>
#include <span>

namespace lowlat::doctor {
namespace {

using Words = std::vector<std::string_view>;

// Enough for over a thousand columns.
constexpr size_t longest_row = 16384;
constexpr size_t longest_heading = 64;

bool is_gpu_name(std::string_view word) {
    return word.starts_with("GPU") && sys::leading_number(word.substr(3));
}

std::optional<Distance> parse_cell(std::string_view cell) {
    if (cell == "X" || cell == "PIX" || cell == "PXB" || cell == "C2C" ||
        (cell.starts_with("NV") && sys::leading_number(cell.substr(2))))
        return Distance::near;
    if (cell == "PHB" || cell == "NODE")
        return Distance::through_cpu;
    // Old drivers say SOC.
    if (cell == "SYS" || cell == "SOC")
        return Distance::other_node;
    return std::nullopt;
}

// A paste may keep the "[4m" that underlines the heading, without its escape character.
bool is_heading(const Words &words) {
    return words.size() >= 2 && (words[0] == "GPU0" || words[0].ends_with("[4mGPU0")) &&
           (words[1] == "GPU1" || words[1] == "NIC0" || words[1] == "CPU" ||
            is_rdma_device_name(words[1]) || words[1].starts_with("ib"));
}

class Matrix {
public:
    explicit Matrix(const Words &heading) {
        host_.origin = Origin::smi_topo;
        host_.whole = false;
        const auto end = std::ranges::find(heading, "CPU");
        has_cpus_ = end != heading.end();
        has_nodes_ = std::find(end, heading.end(), "NUMA") != heading.end();
        for (const auto word : std::span(heading.begin(), end)) {
            const std::string name =
                columns_.empty() ? "GPU0" : printable(word.substr(0, longest_heading));
            columns_.try_emplace(name, host_.devices.size());
            if (is_gpu_name(name)) {
                Device &gpu = host_.devices.emplace_back();
                gpu.role = Role::gpu;
                gpu.name = name;
                unread_.insert(name);
            } else {
                ports_.try_emplace(name, host_.ports.size());
                add_port(host_, add_nic(host_, name), name, 0);
            }
        }
    }

    void read(const Words &words) {
        if (words.size() == 2 && words[0].ends_with(':'))
            read_legend(std::string(words[0].substr(0, words[0].size() - 1)), words[1]);
        else if (words.size() > host_.devices.size() && unread_.contains(std::string(words[0])))
            read_row(words);
    }

    [[nodiscard]] size_t size() const { return host_.devices.size(); }

    std::optional<Host> conclude() {
        // Other tables, such as that of `nvidia-smi topo -p2p`, also start with the GPUs' names.
        if (!has_cpus_ && !any_row_)
            return std::nullopt;
        if (!unread_.empty())
            host_.gaps.push_back(
                {fmt::format("The matrix is cut off or its lines are wrapped: the row of {} is "
                             "missing or not whole.",
                             *unread_.begin()),
                 "nvidia-smi topo -m > topo.txt"});
        finish(host_);
        return std::move(host_);
    }

private:
    void read_row(const Words &words) {
        const size_t columns = host_.devices.size();
        std::optional<Distance> nearest;
        for (size_t column = 0; column < columns; column++) {
            const auto distance = parse_cell(words[column + 1]);
            if (!distance)
                return;
            if (host_.devices[column].role == Role::nic)
                nearest = std::min(*distance, nearest.value_or(*distance));
        }
        const std::string name(words[0]);
        Device &gpu = host_.devices[columns_[name]];
        gpu.nic_distance = nearest;
        // After the cells come its CPUs, then its NUMA node. A range of nodes names none.
        if (has_nodes_ && words.size() > columns + 2 && !sys::contains(words[columns + 2], "-"))
            if (const auto node = sys::leading_number(words[columns + 2].substr(0, 4)))
                gpu.node = static_cast<uint32_t>(*node);
        unread_.erase(name);
        any_row_ = true;
    }

    void read_legend(const std::string &column, std::string_view name) {
        const auto found = ports_.find(column);
        if (found == ports_.end())
            return;
        RdmaPort &port = host_.ports[found->second];
        port.name = printable(name.substr(0, longest_heading));
        host_.devices[port.device].address = address_in_name(port.name);
    }

    Host host_;
    std::map<std::string, size_t> columns_, ports_; // by heading
    std::set<std::string> unread_;
    bool has_cpus_ = false;
    bool has_nodes_ = false;
    bool any_row_ = false;
};

// What nvidia-smi prints in place of the matrix when a GPU has fallen off the bus.
std::optional<Host> find_lost_gpu(std::string_view text) {
    auto rest = sys::after(text, "Unable to determine the device handle for GPU");
    for (auto word : sys::split(sys::take(rest, '\n').substr(0, longest_heading))) {
        word.remove_suffix(word.ends_with(':') ? 1 : 0);
        const auto address = parse_address(word);
        if (!address)
            continue;
        Host host;
        host.origin = Origin::smi_topo;
        host.whole = false;
        Device &gpu = host.devices.emplace_back();
        gpu.role = Role::gpu;
        gpu.address = write_address(*address);
        gpu.lost = true;
        return host;
    }
    return std::nullopt;
}

} // namespace

std::vector<Host> parse_smi_topo(std::string_view text) {
    if (!sys::contains(text, "GPU0") && !sys::contains(text, "handle for GPU"))
        return {};
    std::vector<Host> hosts;
    if (auto host = find_lost_gpu(text))
        hosts.push_back(std::move(*host));

    std::vector<Matrix> matrices;
    size_t devices = 0;
    while (!text.empty()) {
        // The bars are those of a Markdown table.
        const Words words = sys::split(sys::take(text, '\n').substr(0, longest_row), " \t|");
        if (is_heading(words)) {
            check_device_count(devices += matrices.emplace_back(words).size());
            check_host_count(matrices.size());
        } else if (!matrices.empty()) {
            matrices.back().read(words);
        }
    }
    for (Matrix &matrix : matrices)
        if (auto host = matrix.conclude())
            hosts.push_back(std::move(*host));
    return hosts;
}

} // namespace lowlat::doctor
