// SPDX-License-Identifier: MIT
#include "common/config/config.hpp"
#include "tests/catch.hpp"
#include "tests/fake/temporary_directory.hpp"

#include <fstream>

namespace lowlat::test {
namespace {

void no_check(const Settings & /*settings*/) {}

Config parse(const std::string &text) {
    Config config;
    parse_config(text, "lowlat.toml", no_check, config);
    return config;
}

TEST_CASE("a channel reads the same however its file was saved or spelled") {
    const std::string text = GENERATE(
        "[channel.a]\nwire = \"hsb\"\nslot_size = 1024\nturnaround_budget = \"4us\"\n",
        "\xef\xbb\xbf[channel.a]\r\nwire = 'hsb'\r\nslot-size = 0x400\r\nturnaround-budget = '4us'",
        "channel.a = { wire = \"hsb\", slot_size = \"1KiB\", turnaround_budget = \"4 \u00b5s\" }",
        "[channel]\n\t[channel.\"a\"] # x\n\twire=\"hsb\"\n\tslot_size=1_024\n"
        "\tturnaround_budget=\"0.004ms\"\n\treflect=false\n");
    CHECK(parse(text).at("a").settings ==
          Settings::from_words(
              {{"wire", "hsb"}, {"slot_size", "1024"}, {"turnaround_budget", "4000ns"}}));
}

TEST_CASE("a file with too many tables is refused before it is parsed") {
    const std::string form = GENERATE("t{}.x = 1\n", "[t{}.x]\n", "k{0} = {{ 't'.a = 1 }}\n");
    std::string text;
    for (int number = 0; number < 100'000; number++)
        text += fmt::format(fmt::runtime(form), number);
    CHECK_THROWS_WITH(parse(text),
                      test::contains("lowlat.toml:4101: by here the file has more than"));
}

TEST_CASE("the most channels fit those limits, however their keys are written") {
    const std::string form =
        GENERATE("channel.c{0}.wire = 'loop' # a.b.{0}\nchannel.c{0}.engine = '{1}'\n",
                 "[channel.c{0}]\nwire = 'hsb'\nengine = '{1}'\npeer = \"10.0.0.2\"\nqpn = 2\n");
    std::string text;
    for (int number = 0; number < 2048; number++)
        text += fmt::format(fmt::runtime(form), number, number % 2 == 0 ? "kernel" : "user");
    CHECK(parse(text).size() == 2048);
}

TEST_CASE("a bad line is named, with its number and what would be valid") {
    const auto [text, message] = GENERATE(table<std::string, std::string>({
        {"[channel.a]\nwire = 'hsb'\n\nslots = 0\n",
         "4: slots: '0' is not valid; use a whole number from 1 to 4096"},
        {"[channel.a]\nwire = 'hsb'\nslot-size = 1.5\n", "3: slot-size: '1.5' is not valid"},
        {"[channel.a]\nwire = 'hsb'\nreflect = 'yes'\n",
         "3: reflect: 'yes' is not valid; use true or false"},
        {"[channel.a]\nwire = 'hsb'\nbach = 1\n", "3: bach: no such setting; use wire, "},
        {"\n[channel.a]\nslots = 1\n",
         "2: [channel.a] wire: it is missing; use hsb, rc, ud or loop"},
        {"[channel.a]\nwire = hsb\n", "2: 'wire = hsb' is not valid TOML"},
        {"[.channel]\n", "1: '[.channel]' is not valid TOML"},
        {"[channel.a]\nidle = 4µs\n", "2: 'idle = 4"},
        {"[#channel.a]\n", "1: '[#channel.a]' is not valid TOML"},
        {"[channel.a]\nwire = 'hsb'\ncpu = [1, 2]\n", "3: cpu: a table or list is not valid"},
        {"[channel.a]\nslot-size = 1\nslot_size = 2\n", "3: slot_size is also set on line 2"},
        {"[channels.a]\n", "1: 'channels' is not valid here; put settings under [channel.NAME]"},
        {"[channel]\nwire = 'hsb'\n", "2: 'wire' is not a channel"},
        {"[[channel]]\n", "1: 'channel' is not valid here"},
        {"[channel.'a b']\n", "1: 'a b' is not a valid channel name"},
        {"\xff\xfe[", "1: the file is UTF-16; save it as UTF-8"},
    }));
    CHECK_THROWS_WITH(parse(text), Catch::Matchers::StartsWith("lowlat.toml:" + message));
}

TEST_CASE("a saved channel loads again whole, and nobody's own file is overwritten") {
    const TemporaryDirectory directory;
    const auto main_file = directory.path() / "lowlat.toml";
    const auto file = saved_path(main_file, "a");
    const auto settings = Settings::from_words({{"wire", "hsb"},
                                                {"device", "x\"\\#'y"},
                                                {"user", "1000"},
                                                {"reflect", "true"},
                                                {"idle", "1500us"},
                                                {"peer", "192.0.2.2"},
                                                {"qpn", "2"}});
    CHECK(load_config(main_file, no_check).empty());
    save_channel(file, "a", settings);
    save_channel(file, "a", settings);
    CHECK(load_config(main_file, no_check).at("a").settings == settings);

    SECTION("a comment was added") {
        std::ofstream(file, std::ios::app) << "# mine\n";
        CHECK_THROWS_AS(save_channel(file, "a", settings), Failure);
    }
    SECTION("it is defined twice") {
        std::ofstream(main_file) << "[channel.a]\nwire = 'loop'\n";
        CHECK_THROWS_WITH(load_config(main_file, no_check),
                          Catch::Matchers::EndsWith(main_file.string() + ":1; keep one"));
    }
}

} // namespace
} // namespace lowlat::test
