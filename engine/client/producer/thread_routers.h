// Gives the first few threads that append with a producer a Router each, so that they do not need
// the producer's lock. That lock would make a small append a fifth slower, and more if it is
// shared.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "client/producer/router.h"
#include "client/producer/send_failures.h"

namespace inlog::internal {

class ThreadRouters {
 public:
  // The calling thread's router, or null. Needs no lock.
  Router* Find() const {
    const void* const caller = ThisThread().get();
    for (const Slot& slot : slots_) {
      if (slot.user.load(std::memory_order_relaxed) == caller) return slot.router.get();
    }
    return nullptr;
  }

  // Gives the calling thread a router, if one is left. Call it under the producer's lock.
  void Offer(const Client& client) {
    if (taken_ == slots_.size() || Find() != nullptr) return;
    Slot& slot = slots_[taken_];
    slot.router = std::make_unique<Router>(client, nullptr);
    slot.token = ThisThread();
    slot.user = slot.token.get();
    ++taken_;
  }

  // From now on Find returns null. Offer must not be called any more.
  void Disable() {
    for (Slot& slot : slots_) slot.user = nullptr;
  }

 private:
  struct Slot {
    std::atomic<const void*> user{nullptr};
    std::unique_ptr<Router> router;
    // Keeps the address in `user` from being given to another thread.
    std::shared_ptr<const void> token;
  };

  std::array<Slot, 8> slots_;
  size_t taken_ = 0;
};

}  // namespace inlog::internal
