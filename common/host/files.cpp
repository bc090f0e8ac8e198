// SPDX-License-Identifier: MIT
#include "common/host/files.hpp"

#include "common/util/handle.hpp"
#include "common/util/words.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>

namespace lowlat::sys {
namespace {

namespace fs = std::filesystem;

int write_all(const Fd &file, std::string_view text) {
    if (!file)
        return errno;
    while (!text.empty()) {
        const ssize_t written = ::write(file.get(), text.data(), text.size());
        if (written <= 0)
            return written < 0 ? errno : EIO;
        text.remove_prefix(static_cast<size_t>(written));
    }
    return 0;
}

} // namespace

bool Files::exists(const std::string &name) const { return access(path(name).c_str(), F_OK) == 0; }

std::optional<std::string> Files::bytes(const std::string &name, size_t most) const {
    // A named pipe in a file's place must not hold lowlatd up.
    const Fd file(open(path(name).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file)
        return std::nullopt;
    std::string content;
    std::array<char, 4096> block{};
    while (content.size() < most) {
        const ssize_t count =
            read(file.get(), block.data(), std::min(block.size(), most - content.size()));
        if (count < 0)
            return std::nullopt;
        if (count == 0)
            break;
        content.append(block.data(), static_cast<size_t>(count));
    }
    return content;
}

std::string Files::text(const std::string &name) const {
    return std::string(trim(bytes(name).value_or("")));
}

std::optional<uint64_t> Files::number(const std::string &name) const {
    return leading_number(text(name));
}

std::vector<std::string> Files::list(const std::string &folder) const {
    std::vector<std::string> names;
    // A process's folder can vanish half-way, which a range-for would throw for.
    std::error_code error;
    for (fs::directory_iterator entry(path(folder), error), end; !error && entry != end;
         entry.increment(error))
        names.push_back(entry->path().filename());
    std::ranges::sort(names, [](const std::string &left, const std::string &right) {
        return strverscmp(left.c_str(), right.c_str()) < 0;
    });
    return names;
}

std::string Files::resolve(const std::string &name) const {
    std::error_code absent;
    return fs::canonical(path(name), absent);
}

std::string Files::link_name(const std::string &name) const {
    return fs::path(resolve(name)).filename();
}

int Files::write(const std::string &name, std::string_view text) const {
    return write_all(Fd(open(path(name).c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC)), text);
}

int Files::replace(const std::string &name, std::string_view text) const {
    constexpr mode_t readable_by_all = 0644;
    std::string draft = path(name) + ".XXXXXX";
    const Fd file(mkostemp(draft.data(), O_CLOEXEC));
    int error = write_all(file, text);
    if (error == 0 && (fchmod(file.get(), readable_by_all) != 0 || fsync(file.get()) != 0 ||
                       rename(draft.c_str(), path(name).c_str()) != 0))
        error = errno;
    if (error != 0 && file)
        unlink(draft.c_str());
    return error;
}

} // namespace lowlat::sys
