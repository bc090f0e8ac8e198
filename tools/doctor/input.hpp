// SPDX-License-Identifier: MIT
// Saved files. Each parser is a pure function of a string, in time that grows with its length, and
// throws a Failure with Cause::invalid for what it cannot read.
#pragma once

#include "tools/doctor/host.hpp"

#include <string_view>

namespace lowlat::doctor {

// Tells the kinds apart by content.
Host parse_input(std::string_view bytes);

// ASCII with \n, from UTF-8, UTF-16 or UTF-32 as a terminal, Windows or a web page left it.
std::string plain_text(std::string_view bytes);

// These take plain text, and give nothing if it is not of their kind.
std::optional<Host> parse_lspci(std::string_view text);
std::optional<Host> parse_nccl_xml(std::string_view text);
std::optional<Host> parse_snapshot(std::string_view text);

std::string write_snapshot(const Host &host);
bool is_snapshot(std::string_view text);

} // namespace lowlat::doctor
