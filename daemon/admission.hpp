// SPDX-License-Identifier: MIT
// Who may have a channel, and who has it next.
#pragma once

#include "daemon/attach_protocol.hpp"
#include "daemon/configurator.hpp"
#include "daemon/stranger.hpp"

#include <deque>

namespace lowlat {

class Admission {
public:
    Admission(asio::io_context &io, Registry &registry, Reconciler &reconciler,
              Configurator &configurator);

    // Sends it the channel or, if it is a standby, keeps it until its turn. Throws if it is
    // refused.
    void admit(const Applicant &applicant, const std::shared_ptr<Stranger> &connection);

    // Whenever that channel may have lost its holder, or have gone.
    void serve_standbys(const std::string &name);

    [[nodiscard]] std::vector<Holder> standbys_of(const std::string &name) const;

private:
    struct Standby {
        Applicant applicant;
        std::shared_ptr<Stranger> connection;
    };

    const Settings &check_right(const Applicant &applicant);
    Attachment give_feeds(const Applicant &applicant);
    void check(const Applicant &applicant);
    void attach(const Applicant &applicant, const Observed &channel, const lowlat_seat &seat,
                int socket);
    void enlist(const Applicant &applicant, const std::shared_ptr<Stranger> &connection);
    void end_vacancy(const std::string &name);

    Registry &registry_;
    Reconciler &reconciler_;
    Configurator &configurator_;
    std::map<std::string, std::deque<Standby>> standbys_; // the oldest first
    asio::steady_timer inheritance_;
};

} // namespace lowlat
