// SPDX-License-Identifier: MIT
// Serves the rc channels a, b and c, whose peers are x, y and z, until its input ends. It prints
// its $LOWLAT_RUN_DIR, and then obeys and repeats each line such as "cut a" or "mend a".
#include "tests/fake/links.hpp"

#include <iostream>

int main() try {
    lowlat::test::Links links;
    for (const auto &[one, other] : {std::pair("a", "x"), {"b", "y"}, {"c", "z"}})
        links.join(one, other, 8, 256);
    links.add("narrow", lowlat::test::settings_for(LOWLAT_WIRE_RC, 8, 64));
    std::cout << links.folder().string() << std::endl;

    for (pollfd input{STDIN_FILENO, POLLIN, 0};;) {
        links.serve(std::chrono::microseconds(200));
        links.carry_all();
        if (poll(&input, 1, 0) != 1)
            continue;
        std::string line;
        if (!std::getline(std::cin, line))
            return 0;
        const std::string name = line.substr(line.find(' ') + 1);
        line.starts_with("cut") ? links.cut(name) : links.mend(name);
        std::cout << line << std::endl;
    }
} catch (const std::exception &error) {
    std::cerr << "fake-links: " << error.what() << '\n';
    return 1;
}
