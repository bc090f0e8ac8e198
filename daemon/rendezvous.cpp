// SPDX-License-Identifier: MIT
// Neither daemon remembers anything: each end's connection is read from its engine at every check.
// Both ends are disconnected before either connects, so that no packet of the new connection can
// meet the numbering of the old.
#include "daemon/rendezvous.hpp"

#include "common/host/links.hpp"
#include "daemon/line.hpp"

#include <boost/asio/ip/v6_only.hpp>

#include <algorithm>
#include <list>

namespace lowlat {

using namespace std::chrono_literals;
using Step = Greeting::Step;

class Rendezvous::Meeting : public std::enable_shared_from_this<Meeting> {
public:
    Meeting(asio::io_context &io, Reconciler &reconciler, std::string name,
            const Endpoint &endpoint)
        : io_(io), reconciler_(reconciler), name_(std::move(name)), endpoint_(endpoint),
          timer_(io) {}
    Meeting(const Meeting &) = delete;
    Meeting &operator=(const Meeting &) = delete;
    Meeting(Meeting &&) = delete;
    Meeting &operator=(Meeting &&) = delete;
    virtual ~Meeting() = default;

    virtual void start() = 0;

protected:
    void after(std::chrono::milliseconds delay, std::function<void()> action) {
        timer_.expires_after(delay);
        timer_.async_wait(
            [alive = weak_from_this(), action = std::move(action)](const auto &error) {
                if (!error && !alive.expired())
                    action();
            });
    }

    void report(const std::string &problem) { reconciler_.report_meeting(name_, problem); }

    asio::io_context &io_;
    Reconciler &reconciler_;
    std::string name_;
    Endpoint endpoint_;

private:
    asio::steady_timer timer_;
};

namespace {

constexpr auto while_connected = 1000ms;
constexpr auto while_apart = 500ms;

class Listener final : public Rendezvous::Meeting {
public:
    using Meeting::Meeting;
    Listener(const Listener &) = delete;
    Listener &operator=(const Listener &) = delete;
    Listener(Listener &&) = delete;
    Listener &operator=(Listener &&) = delete;
    ~Listener() override {
        for (const auto &line : lines_)
            line->close();
    }

    void start() override {
        try {
            acceptor_.open(to_asio(endpoint_).protocol());
            acceptor_.set_option(Tcp::acceptor::reuse_address(true));
            if (!endpoint_.address.is_ipv4())
                acceptor_.set_option(asio::ip::v6_only(true));
            acceptor_.bind(to_asio(endpoint_));
            acceptor_.listen();
        } catch (const boost::system::system_error &error) {
            acceptor_ = Tcp::acceptor(io_);
            report(fmt::format("cannot listen on {}: {}{}", endpoint_.text(),
                               error.code().message(),
                               endpoint_.port < 1024 ? "; use a port from 1024 up" : ""));
            after(while_apart, [this] { start(); });
            return;
        }
        report("");
        accept();
    }

private:
    // Past this many, the oldest that is not the channel's peer is dropped.
    static constexpr size_t most_lines = 8;

    void accept() {
        acceptor_.async_accept(
            [this, alive = weak_from_this()](const auto &error, Tcp::socket socket) {
                if (alive.expired())
                    return;
                if (error)
                    return after(while_apart, [this] { accept(); });
                accept();
                admit(std::make_shared<Line>(std::move(socket)));
            });
    }

    void drop(Line *line) {
        line->close();
        if (line == owner_)
            owner_ = nullptr;
        lines_.remove_if([line](const auto &each) { return each.get() == line; });
    }

    void admit(const std::shared_ptr<Line> &shared) {
        Line *line = shared.get();
        if (lines_.size() == most_lines)
            drop(lines_.front().get() != owner_ ? lines_.front().get()
                                                : std::next(lines_.begin())->get());
        lines_.push_back(shared);
        line->on_end = [this, line](const std::string &) { drop(line); };
        listen_to(line);
    }

    void listen_to(Line *line) {
        line->read([this, line](const std::string &text) {
            const Greeting reply = answer(line, text);
            if (owner_ == nullptr || owner_ == line)
                report(reply.problem.empty()
                           ? ""
                           : fmt::format("dialled from {}: {}", line->far().text(), reply.problem));
            line->write(reply, [this, line] { line == owner_ ? listen_to(line) : drop(line); });
        });
    }

    void check_allowed(const Line &line) const {
        std::vector<Subnet> allowed = reconciler_.settings_of(name_).allow;
        if (allowed.empty())
            allowed = {subnet_of(line.near())};
        if (std::ranges::none_of(allowed,
                                 [&](const Subnet &each) { return each.contains(line.far()); }))
            throw Failure(Cause::denied, "{} may not dial; add it to the listening end's allow",
                          line.far().text());
    }

    Greeting answer(Line *line, const std::string &text) {
        Greeting reply;
        try {
            check_allowed(*line);
            const Greeting request = Greeting::parse(text);
            const Greeting::End theirs = request.end.value_or(Greeting::End{});
            check_ends_match(reconciler_.own_end(name_, line->near()), theirs);
            if (owner_ != nullptr && owner_ != line)
                throw Failure(Cause::busy, "the channel has a peer already, at {}",
                              owner_->far().text());
            owner_ = line;

            reply.step = request.step;
            reply.end = reconciler_.own_end(name_, line->near());
            if (are_connected(*reply.end, theirs))
                return reply;
            reconciler_.disconnect(name_);
            reply.end = reconciler_.own_end(name_, line->near());
            reconciler_.meet(name_, *reply.end, theirs, request.step == Step::join);
        } catch (const std::exception &error) {
            reply.problem = error.what();
        }
        return reply;
    }

    Tcp::acceptor acceptor_{io_};
    std::list<std::shared_ptr<Line>> lines_;
    Line *owner_ = nullptr; // the line of the channel's peer
};

class Dialler final : public Rendezvous::Meeting {
public:
    using Meeting::Meeting;
    Dialler(const Dialler &) = delete;
    Dialler &operator=(const Dialler &) = delete;
    Dialler(Dialler &&) = delete;
    Dialler &operator=(Dialler &&) = delete;
    ~Dialler() override {
        if (line_)
            line_->close();
    }

    void start() override {
        line_ = std::make_shared<Line>(Tcp::socket(io_));
        line_->on_end = [this](const std::string &why) {
            hang_up(fmt::format("cannot reach a lowlatd at {}: {}", endpoint_.text(), why));
        };
        line_->connect(endpoint_, [this] { say(Step::check); });
    }

private:
    void hang_up(const std::string &problem) {
        line_->close();
        report(problem);
        after(while_apart, [this] { start(); });
    }

    void say(Step step) {
        try {
            const Greeting ours{step, reconciler_.own_end(name_, line_->near()), ""};
            line_->write(ours, [this, ours] {
                line_->read([this, ours](const std::string &text) { hear(ours, text); });
            });
        } catch (const std::exception &error) {
            hang_up(error.what());
        }
    }

    void hear(const Greeting &ours, const std::string &text) {
        try {
            const Greeting theirs = Greeting::parse(text);
            const bool connected = theirs.end && are_connected(*ours.end, *theirs.end);
            if (theirs.end && !connected)
                reconciler_.disconnect(name_);
            if (!theirs.problem.empty())
                return hang_up(fmt::format("{} says: {}", endpoint_.text(), theirs.problem));

            check_ends_match(*theirs.end, *ours.end);
            if (!connected)
                reconciler_.meet(name_, *ours.end, *theirs.end, ours.step == Step::join);
            if (!connected && ours.step == Step::check)
                return say(Step::join);
            reconciler_.follow_mtu(name_, std::min(ours.end->mtu, theirs.end->mtu));
            report("");
            after(while_connected, [this] { say(Step::check); });
        } catch (const std::exception &error) {
            hang_up(fmt::format("dialling {}: {}", endpoint_.text(), error.what()));
        }
    }

    std::shared_ptr<Line> line_;
};

} // namespace

void Rendezvous::follow(const std::string &name, const Settings *settings) {
    meetings_.erase(name);
    if (settings == nullptr || !settings->meets_peer())
        return;
    auto &meeting = meetings_[name];
    if (settings->listen)
        meeting = std::make_shared<Listener>(io_, reconciler_, name, *settings->listen);
    else
        meeting = std::make_shared<Dialler>(io_, reconciler_, name, *settings->dial);
    meeting->start();
}

} // namespace lowlat
