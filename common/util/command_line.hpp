// SPDX-License-Identifier: MIT
// CLI11, with one-line errors that list what would have been valid.
#pragma once

#include "common/util/failure.hpp"

#include <CLI/CLI.hpp>

namespace lowlat {

// Returns false if it only printed help or the version.
inline bool parse_command_line(CLI::App &app, int argc, char **argv) {
    app.set_version_flag("--version", app.get_name() + " " LOWLAT_RELEASE);
    try {
        app.parse(argc, argv);
        return true;
    } catch (const CLI::Success &request) {
        app.exit(request);
        return false;
    } catch (const CLI::ParseError &error) {
        const CLI::App *deepest = &app;
        while (!deepest->get_subcommands().empty())
            deepest = deepest->get_subcommands().front();

        std::vector<std::string> valid;
        for (const auto *command : deepest->get_subcommands({}))
            valid.push_back(command->get_name());
        for (const auto *option : deepest->get_options())
            valid.push_back(option->get_name());
        // A stray word explains a missing one better than the other way round.
        const auto strays = app.remaining(true);
        throw Failure(Cause::invalid, "{}; {} takes: {}",
                      strays.empty() ? printable(error.what())
                                     : quote(strays.front()) + " is not valid here",
                      deepest->get_name(), fmt::join(valid, ", "));
    }
}

} // namespace lowlat
