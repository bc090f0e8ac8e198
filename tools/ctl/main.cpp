// SPDX-License-Identifier: MIT
// lowlatctl's command line.
#include "common/util/command_line.hpp"
#include "common/util/units.hpp"
#include "common/util/words.hpp"
#include "tools/bench/command/flags.hpp"
#include "tools/ctl/commands.hpp"
#include "tools/ctl/host_flags.hpp"

namespace lowlat {
namespace {

std::string flag_for(std::string_view key) {
    std::string flag = "--" + std::string(key);
    std::ranges::replace(flag, '_', '-');
    return flag;
}

class CommandLine {
public:
    CommandLine() {
        app_.require_subcommand(1);
        add_stats();
        add_channel();
        add_board();
        add_send_and_recv();
        add_experiment();
        add_bench_commands(app_, chosen_);
        add_host_commands(app_, chosen_);
    }

    int run(int argc, char **argv) {
        try {
            if (!parse_command_line(app_, argc, argv))
                return 0;
            for (const std::string &name : names_)
                check_channel_name(name);
            return chosen_();
        } catch (const SettingFailure &failure) {
            throw Failure(Cause::invalid, "{}: {}", flag_for(failure.key()), failure.problem());
        }
    }

private:
    using Command = int (*)(const Arguments &);

    CLI::App *add_command(CLI::App &parent, const char *name, const char *help, Command command) {
        return parent.add_subcommand(name, help)->callback([this, command] {
            chosen_ = [this, command] { return command(arguments_); };
        });
    }

    CLI::Option *add_name(CLI::App *command) {
        return command->add_option("NAME", arguments_.name, "The channel")
            ->type_name("")
            ->each([this](const std::string &name) { names_ = {name}; });
    }

    void add_name_or_stripe(CLI::App *command) {
        command->add_option("NAME", arguments_.name, "The channel, or a stripe such as a,b")
            ->type_name("")
            ->required()
            ->each([this](const std::string &list) { names_ = sys::list_items(list); });
    }

    void add_json(CLI::App *command) { command->add_flag("--json", arguments_.json, "Print JSON"); }

    void add_words(CLI::App *command, std::span<const Word> words) {
        for (const Word &word : words) {
            const auto set = [this, key = std::string(word.key)](const std::string &value) {
                arguments_.words[key] = value;
            };
            const std::string help(word.help);
            if (word.type == Word::Type::flag)
                command->add_flag_callback(
                    flag_for(word.key), [set] { set("true"); }, help);
            else
                command->add_option_function<std::string>(flag_for(word.key), set, help)
                    ->type_name(std::string(word.placeholder));
        }
    }

    static void add_parsed(CLI::App *command, const char *key, const char *type,
                           std::optional<uint64_t> (*parse)(std::string_view), const char *valid,
                           std::optional<uint64_t> &value, const char *help) {
        const auto set = [=, &value](const std::string &text) {
            value = parse(text);
            if (!value || *value > INT64_MAX)
                throw SettingFailure(key, quote(text) + " is not valid; use " + valid);
        };
        command->add_option_function<std::string>(flag_for(key), set, help)->type_name(type);
    }

    void add_count(CLI::App *command, const char *help) {
        add_parsed(command, "count", "N", parse_number, "a whole number", arguments_.count, help);
    }

    void add_timeout(CLI::App *command, const char *help) {
        add_parsed(command, "timeout", "T", parse_duration_ns, "a time such as 500ms or 2s",
                   arguments_.timeout_ns, help);
    }

    void add_stats() {
        auto *command = add_command(app_, "stats", "Show counters and turnaround", stats);
        add_name(command);
        add_json(command);
        auto *watch = command->add_flag("--watch", arguments_.watch,
                                        "Repeat every second, with each interval's own figures");
        add_count(command, "With --watch: stop after this many reports");
        add_parsed(command, "interval", "T", parse_duration_ns, "a time such as 500ms or 2s",
                   arguments_.interval_ns, "With --watch: the time between reports");
        command->add_flag("--csv", arguments_.csv, "With --watch: a line for each interval")
            ->excludes("--json")
            ->needs(watch);
        command->add_flag("--prometheus", arguments_.prometheus, "Print Prometheus's text format")
            ->excludes("--json")
            ->excludes("--watch");
        command->add_flag("--total", arguments_.total, "Count from the start, not the last reset");
        command->add_flag("--reset", arguments_.reset, "Start a run: count from now on")
            ->excludes("--json", "--watch", "--prometheus", "--total");
    }

    void add_overwrite(CLI::App *command) {
        command->add_flag_callback(
            "--overwrite,--force",
            [this] { arguments_.if_exists = OutputStream::IfExists::overwrite; },
            "Replace the file if it exists");
    }

    void add_experiment() {
        auto *list = add_command(app_, "misses", "List the stalls that missed the budget", misses);
        add_name(list)->required();
        add_json(list);

        auto *record = add_command(app_, "record", "Write frames and replies to a pcapng file",
                                   record_channel);
        add_name(record)->required();
        record->add_option("FILE", arguments_.file, "The record, or - for standard output")
            ->type_name("")
            ->required();
        add_parsed(record, "snap", "B", parse_size, "a size such as 64 or 4KiB",
                   arguments_.snap_length, "Keep at most this much of each payload");
        add_overwrite(record);

        auto *draw = add_command(app_, "plot", "Draw a record's turnarounds against time", plot);
        draw->add_option("RECORD", arguments_.file, "The record")->type_name("")->required();
        draw->add_option("SVG", arguments_.plot_file, "The plot")->type_name("")->required();
        add_parsed(draw, "budget", "T", parse_duration_ns, "a time such as 4us",
                   arguments_.budget_ns, "Draw a line there");
        add_overwrite(draw);

        auto *own =
            add_command(app_, "desk", "Run a command or a shell with its own lowlatd", desk);
        own->add_option("--config", arguments_.file, "Its configuration (default: no channel)")
            ->type_name("FILE");
        own->add_option("COMMAND", arguments_.command, "What to run (default: $SHELL)")
            ->type_name("");
        own->positionals_at_end();
    }

    void add_channel() {
        auto &channel = *app_.add_subcommand("channel", "Add, connect, show and remove channels");
        channel.require_subcommand(1);

        auto *add = add_command(channel, "add", "Add a channel, until the next boot", channel_add);
        add_name(add)->required();
        add_words(add, setting_words());
        add->add_flag("--save", arguments_.save, "Keep it under /etc/lowlat/conf.d");
        add_json(add);

        auto *connect = add_command(channel, "connect", "Give a channel its peer", channel_connect);
        add_name(connect)->required();
        add_words(connect, peer_words());
        connect->add_flag("--save", arguments_.save, "Keep both under /etc/lowlat/conf.d");
        add_json(connect);

        auto *set = add_command(channel, "set", "Change a channel as it runs", channel_set);
        add_name(set)->required();
        set->add_option("SETTING", arguments_.command, "KEY=VALUE; the value none takes it away")
            ->type_name("");
        add_words(set, tunable_words());
        set->add_flag("--save", arguments_.save, "Keep the channel under /etc/lowlat/conf.d");
        add_json(set);

        add_json(add_command(channel, "list", "List the channels", channel_list));

        auto *show = add_command(channel, "show", "Show what a peer needs to know", channel_show);
        add_name(show)->required();
        add_json(show);

        auto *remove = add_command(channel, "remove", "Remove a channel", channel_remove);
        add_name(remove)->required();
        remove->add_flag("--save", arguments_.save, "Also delete the file that --save wrote");

        auto *wait = add_command(channel, "wait", "Wait until a channel is up", channel_wait);
        add_name(wait)->required();
        add_timeout(wait, "Give up after this long (default: never)");

        auto *lend = add_command(channel, "lend", "Lend a channel to a stand-in", channel_lend);
        add_name(lend)->required();
        add_words(lend, peer_words());
        add_name(add_command(channel, "reclaim", "Give it back to its own peer", channel_reclaim))
            ->required();
    }

    void add_board() {
        auto &board = *app_.add_subcommand("board", "Find Holoscan Sensor Bridges");
        board.require_subcommand(1);
        auto *list = add_command(board, "list", "List those that announce themselves", board_list);
        add_timeout(list, "How long to listen (default: 2.2s)");
        add_json(list);
    }

    void add_send_and_recv() {
        auto *sender = add_command(app_, "send", "Send each line of standard input", send);
        add_name_or_stripe(sender);
        sender->add_flag("--raw", arguments_.raw, "Send slot-sized blocks instead of lines");
        add_words(sender, peer_words().first(2));

        auto *receiver = add_command(app_, "recv", "Print each message as a line", recv);
        add_name_or_stripe(receiver);
        receiver->add_flag("--raw", arguments_.raw, "Write the bytes alone");
        receiver
            ->add_flag("--sender", arguments_.show_sender,
                       "On ud: start each line with the address and QP number")
            ->excludes("--raw");
        add_count(receiver, "Stop after this many messages");
        add_timeout(receiver, "Stop when none has come for this long");
    }

    CLI::App app_{"Controls and watches lowlat's channels.", "lowlatctl"};
    Arguments arguments_;
    std::vector<std::string> names_;
    Chosen chosen_;
};

int run(int argc, char **argv) { return CommandLine().run(argc, argv); }

} // namespace
} // namespace lowlat

int main(int argc, char **argv) { return lowlat::run_main("lowlatctl", lowlat::run, argc, argv); }
