// SPDX-License-Identifier: MIT
#include "tools/doctor/input.hpp"

#include "common/util/failure.hpp"
#include "common/util/units.hpp"
#include "common/util/words.hpp"

#include <algorithm>

namespace lowlat::doctor {
namespace {

using namespace std::string_view_literals;
using sys::contains;

constexpr const char *what_to_give =
    "give the output of `sudo lspci -vvv`, a file from NCCL_TOPO_DUMP_FILE, or a snapshot from "
    "`lowlatctl doctor --save`";

struct Encoding {
    size_t unit = 1;
    bool big_endian = false;
};

// By the byte-order mark or, without one, by where the first character has its zeros.
Encoding encoding_of(std::string_view bytes) {
    if (bytes.size() < 4)
        return {};
    if (bytes.substr(2, 2) == "\0\0"sv)
        return {4, false};
    if (bytes.starts_with("\0\0"sv))
        return {4, true};
    if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0')
        return {2, false};
    if (bytes.starts_with("\xfe\xff") || bytes[0] == '\0')
        return {2, true};
    return {};
}

// Only ASCII means anything in these formats, so other characters need only be told from spaces.
std::string to_ascii(std::string_view bytes) {
    const Encoding encoding = encoding_of(bytes);
    std::string text;
    text.reserve(bytes.size() / encoding.unit);
    for (; bytes.size() >= encoding.unit; bytes.remove_prefix(encoding.unit)) {
        uint32_t code = 0;
        for (size_t index = 0; index < encoding.unit; index++)
            code = code << 8U | static_cast<uint8_t>(
                                    bytes[encoding.big_endian ? index : encoding.unit - 1 - index]);
        if (encoding.unit == 1 && bytes.starts_with("\xef\xbb\xbf"))
            bytes.remove_prefix(2);
        else if (code < 0x80)
            text += static_cast<char>(code);
        else if (code == 0xa0)
            text += ' ';
        else if (code != 0xfeff && !(encoding.unit == 1 && bytes.starts_with("\xc2\xa0")))
            text += '?';
    }
    return text;
}

// Of a terminal's control sequence, such as a colour or a window's title.
size_t escape_length(std::string_view text) {
    size_t end = 2;
    if (text.starts_with("\x1b]"))
        while (end < text.size() && text[end] != '\a' && text[end] != '\x1b' && text[end] != '\n')
            end++;
    else if (text.starts_with("\x1b["))
        while (end < text.size() && text[end] >= ' ' && text[end] < '@')
            end++;
    else
        return std::min(end, text.size());
    return end < text.size() && text[end] != '\n' && text[end] != '\x1b' ? end + 1 : end;
}

const char *what_it_is(std::string_view text) {
    if (sys::trim(text).empty())
        return "it is empty";
    if (contains(text, "<graphs"))
        return "it is NCCL's graph file, not its topology";
    if (contains(text, "<pci busid"))
        return "it is part of an NCCL topology, without the opening <system>";
    if (contains(text, "<!--") || contains(text, "<syst"))
        return "it is XML with no <system>, so it is cut off or is not an NCCL topology";
    if (contains(text, "-[0000:") || contains(text, "Slot:\t"))
        return "it is the output of lspci -t or -m";
    if (contains(text, "LnkSta:") || contains(text, "ACSCtl:"))
        return "it has lines of lspci, but none that names a device";
    return "it is not a kind of file that doctor reads";
}

} // namespace

std::string plain_text(std::string_view bytes) {
    const std::string ascii = to_ascii(bytes);
    // An old Mac's lines end in CR alone.
    const bool has_line_feeds = contains(ascii, "\n");
    std::string text;
    text.reserve(ascii.size());
    for (std::string_view rest = ascii; !rest.empty();) {
        const char c = rest.front();
        const bool quote_mark =
            c == '>' && (text.empty() || text.back() == '\n') &&
            (rest.size() == 1 || rest[1] == ' ' || rest[1] == '\n' || rest[1] == '\r');
        rest.remove_prefix(c == '\x1b' ? escape_length(rest) : 1);
        if (c == '\r' && !has_line_feeds)
            text += '\n';
        else if (c != '\r' && c != '\x1b' && !quote_mark)
            text += c;
    }
    return text;
}

Host parse_input(std::string_view bytes) {
    if (bytes.size() > most_input_bytes)
        throw Failure(Cause::invalid, "it is larger than {}, which is the limit; {}",
                      show_size(most_input_bytes), what_to_give);
    const std::string text = plain_text(bytes);
    // A card's own data can put a few zeros into a listing, but not this early or this many.
    const auto zeros = static_cast<size_t>(std::ranges::count(text, '\0'));
    if (zeros > text.size() / 1000 || bytes.starts_with("\x1f\x8b"))
        throw Failure(Cause::invalid, "it is not text; unpack it if it is an archive, or {}",
                      what_to_give);

    for (const auto parse : {parse_snapshot, parse_nccl_xml, parse_lspci})
        if (auto host = parse(text))
            return std::move(*host);
    throw Failure(Cause::invalid, "{}; {}", what_it_is(text), what_to_give);
}

} // namespace lowlat::doctor
