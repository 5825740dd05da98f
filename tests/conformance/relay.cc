#include "conformance/relay.h"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <sstream>
#include <vector>

#include "support/must.h"

namespace inlog::test {
namespace {

// Calls bind or connect.
bool AtLoopback(int (*call)(int, const sockaddr*, socklen_t), int socket, uint16_t port) {
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

bool SendAll(int socket, std::string_view bytes) {
  return send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

size_t BigEndian(std::string_view bytes) {
  size_t number = 0;
  for (const char byte : bytes) number = (number << 8) | static_cast<uint8_t>(byte);
  return number;
}

}  // namespace

Relay::Relay() : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const char* const ports = std::getenv("INLOG_KAFKA_RELAY");
  Require(ports != nullptr, "INLOG_KAFKA_RELAY is not set");
  std::istringstream(ports) >> port_ >> broker_port_;
  const int yes = 1;
  setsockopt(listener_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  Require(AtLoopback(bind, listener_, port_) && listen(listener_, 64) == 0, "the port is taken");
  thread_ = std::thread([this] { Run(); });
}

Relay::~Relay() {
  stopping_ = true;
  thread_.join();
  close(listener_);
}

void Relay::Run() {
  while (!stopping_ || !links_.empty()) {
    std::vector<pollfd> sockets = {{listener_, POLLIN, 0}};
    for (const Link& link : links_)
      sockets.insert(sockets.end(), {{link.client, POLLIN, 0}, {link.broker, POLLIN, 0}});
    poll(sockets.data(), sockets.size(), /*timeout=*/20);
    auto polled = sockets.begin() + 1;
    for (auto link = links_.begin(); link != links_.end(); polled += 2) {
      bool open = !stopping_ && (silent_ || !link->lost_bytes);
      for (const pollfd& side : {polled[0], polled[1]})
        open = open && (side.revents == 0 || Pass(*link, side.fd));
      if (!open) {
        close(link->client);
        close(link->broker);
      }
      link = open ? std::next(link) : links_.erase(link);
    }
    if (sockets.front().revents != 0 && !stopping_) Accept();
  }
}

void Relay::Accept() {
  const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
  if (client < 0) return;
  links_.push_back({client, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)});
  Require(AtLoopback(::connect, links_.back().broker, broker_port_), "the broker is down");
}

bool Relay::Pass(Link& link, int from) {
  std::array<char, 16384> buffer{};
  const ssize_t count = read(from, buffer.data(), buffer.size());
  if (count <= 0) return false;
  link.lost_bytes |= silent_;
  if (link.lost_bytes) return true;
  const std::string_view bytes(buffer.data(), static_cast<size_t>(count));
  if (from == link.broker) return SendAll(link.client, bytes);
  // A request starts with four bytes for the size of the rest, and two for its kind.
  for (link.unsent += bytes; link.unsent.size() >= 6;) {
    const size_t size = 4 + BigEndian(link.unsent.substr(0, 4));
    if (link.unsent.size() < size) break;
    auto kind = static_cast<Request>(BigEndian(link.unsent.substr(4, 2)));
    if (last_request_.compare_exchange_strong(kind, Request::kNone)) silent_ = true;
    if (!SendAll(link.broker, link.unsent.substr(0, size))) return false;
    link.unsent.erase(0, size);
  }
  return true;
}

}  // namespace inlog::test
