// Stands between clients and the suite's broker on loopback, and loses answers on request. A broker
// that is paused or killed cannot be made to fail between applying a request and answering it.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <string>
#include <thread>

namespace inlog::test {

// The broker has a listener that advertises the relay's port, so only one relay can exist at a
// time. INLOG_KAFKA_RELAY has the relay's port and that listener's.
class Relay {
 public:
  // Kafka's numbers for its requests.
  enum class Request : int16_t { kNone = -1, kOffsetCommit = 8, kEndTxn = 26 };

  Relay();
  ~Relay();

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

  // Passes on the next request of this kind, and after that nothing in either direction.
  void FallSilentAfter(Request request) { last_request_ = request; }
  // Closes the connections that have lost something, and passes everything on again.
  void Recover() { silent_ = false; }

 private:
  struct Link {
    int client = -1;
    int broker = -1;
    // The start of a request that has not arrived completely.
    std::string unsent{};
    bool lost_bytes = false;
  };

  void Run();
  void Accept();
  // Returns false if the connection has ended.
  bool Pass(Link& link, int from);

  uint16_t port_ = 0;
  uint16_t broker_port_ = 0;
  int listener_ = -1;
  std::list<Link> links_;
  std::atomic<Request> last_request_{Request::kNone};
  std::atomic<bool> silent_{false};
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace inlog::test
