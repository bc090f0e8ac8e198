// SPDX-License-Identifier: MIT
#include "common/config/config.hpp"
#include "common/host/check.hpp"
#include "common/util/command_line.hpp"
#include "daemon/daemon.hpp"

#include <lowlat/abi/attach.h>

namespace lowlat {
namespace {

int run(int argc, char **argv) {
    std::string config_file = default_config_path;
    std::string run_directory = LOWLAT_RUN_DIRECTORY;
    bool no_module = false;

    // mlx5 cuts its users off as soon as a device leaves. Their objects could then not be freed.
    setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1); // NOLINT(concurrency-mt-unsafe): no thread yet

    CLI::App app("Configures lowlat's channels, and serves attach and D-Bus.", "lowlatd");
    const auto *named =
        app.add_option("--config", config_file, "The configuration; conf.d beside it is read too")
            ->type_name("FILE")
            ->capture_default_str();
    app.add_option("--run-dir", run_directory, "Where the attach socket goes")
        ->type_name("DIR")
        ->envname("LOWLAT_RUN_DIR")
        ->capture_default_str();
    auto *check = app.add_flag("--check")->description("Only check the configuration");
    auto *load = app.add_flag("--load")->description("Only load the module")->excludes(check);
    auto *unload = app.add_flag("--unload")->description("Only remove all channels and the module");
    unload->excludes(check)->excludes(load);
    app.add_flag("--no-module", no_module, "Run the user engine alone, which needs no root")
        ->excludes(load)
        ->excludes(unload);
    if (!parse_command_line(app, argc, argv))
        return 0;

    const auto path = std::filesystem::absolute(config_file);
    if (named->count() != 0 && !std::filesystem::exists(path))
        throw Failure(Cause::invalid, "--config: {} does not exist", quote(config_file));
    const DaemonOptions options{path, run_directory, no_module};
    if (*load) {
        load_module_for(options);
    } else if (*unload) {
        remove_channels_and_unload();
    } else if (*check) {
        const size_t count = load_config(path, check_against_host).size();
        fmt::print("{}: valid, {} channel{}\n", config_file, count, count == 1 ? "" : "s");
    } else {
        run_daemon(options);
    }
    return 0;
}

} // namespace
} // namespace lowlat

int main(int argc, char **argv) { return lowlat::run_main("lowlatd", lowlat::run, argc, argv); }
