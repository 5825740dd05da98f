// Operators that the application writes itself, with stores and punctuation.
//
// A processor is a copyable function of (key, value, context&) that returns nothing or an
// absl::Status. Each task has its own copy, and first calls the copy's `Init(context&)` if there is
// one. Keep state in stores: a processor's own members are not rolled back when a record fails, and
// do not survive a restart or a rebalance.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "inlog/runtime.h"
#include "inlog/streams/internal/flow.h"

namespace inlog::streams {

enum class Clock : uint8_t {
  // Punctuates after the task's first record, and then whenever the task's stream time reaches a
  // new multiple of the interval. Each punctuation takes effect exactly once, even across restarts.
  // A jump over several multiples gives one punctuation.
  kStreamTime,
  // Punctuates each time the interval has passed, counting from the call to Schedule. The interval
  // is measured on the monotonic clock, but the function gets the wall clock's time.
  kWallClock,
};

namespace internal {

using RowVisitor = std::function<void(const void* key, const void* value)>;

class StoreAccess {
 public:
  virtual ~StoreAccess() = default;
  virtual const void* Get(const void* key) = 0;
  virtual void Put(const void* key, const void* value) = 0;
  virtual void Range(const void* first, const void* last, size_t limit,
                     const RowVisitor& visit) = 0;
  virtual void Prefix(std::string_view prefix, size_t limit, const RowVisitor& visit) = 0;
};

class ProcessorHost {
 public:
  virtual ~ProcessorHost() = default;
  // Null headers stand for those of the current record.
  virtual void Forward(const void* key, const void* value, int64_t timestamp_ms,
                       const std::vector<Header>* headers) = 0;
  virtual void ForwardValue(const void* value, int64_t timestamp_ms,
                            const std::vector<Header>* headers) = 0;
  virtual HeadersView headers() const = 0;
  virtual StoreAccess& Store(std::string_view name, const std::type_info& key,
                             const std::type_info& value) = 0;
  virtual void Schedule(absl::Duration interval, Clock clock,
                        std::function<void(int64_t now_ms)> punctuate) = 0;
  virtual int64_t timestamp_ms() const = 0;
  virtual int64_t stream_time_ms() const = 0;
  virtual int32_t partition() const = 0;
  virtual const RecordView* record() const = 0;
  virtual Runtime& runtime() const = 0;
};

template <typename K, typename V>
RowVisitor Collecting(std::vector<std::pair<K, V>>& rows) {
  return
      [&rows](const void* key, const void* value) { rows.emplace_back(As<K>(key), As<V>(value)); };
}

}  // namespace internal

// The task's own partition of a store, including uncommitted changes. It is valid for as long as
// the processor lives, and only on the task's thread. A call that fails throws; the processor must
// let that exception propagate.
template <typename K, typename V>
class KeyValueStore {
 public:
  explicit KeyValueStore(internal::StoreAccess& access) : access_(&access) {}

  std::optional<V> Get(const K& key) const {
    return internal::As<std::optional<V>>(access_->Get(internal::Erase(key)));
  }
  void Put(const K& key, const V& value) const {
    access_->Put(internal::Erase(key), internal::Erase(value));
  }
  void Delete(const K& key) const { access_->Put(internal::Erase(key), nullptr); }

  // From `first` to `last`, both included, in the order of the keys' bytes. Null: no bound.
  std::vector<std::pair<K, V>> Range(const std::optional<K>& first, const std::optional<K>& last,
                                     size_t limit = SIZE_MAX) const {
    std::vector<std::pair<K, V>> rows;
    access_->Range(internal::Erase(first), internal::Erase(last), limit,
                   internal::Collecting(rows));
    return rows;
  }
  // The rows whose serialized keys start with the bytes of `prefix`, in the order of Range.
  std::vector<std::pair<K, V>> Prefix(std::string_view prefix, size_t limit = SIZE_MAX) const {
    std::vector<std::pair<K, V>> rows;
    access_->Prefix(prefix, limit, internal::Collecting(rows));
    return rows;
  }

 private:
  internal::StoreAccess* access_;
};

// The base of Context and ValueContext. A context is valid for as long as the processor lives, and
// only on the task's thread.
template <typename Self>
class BasicContext {
 public:
  // One of the stores that were named with the processor. A wrong name or type stops the task.
  template <typename K, typename V>
  KeyValueStore<K, V> Store(std::string_view name) const {
    return KeyValueStore<K, V>(host_->Store(name, typeid(K), typeid(V)));
  }

  // Call this from Init. `punctuate(now_ms, context&)` runs between records, and returns nothing or
  // an absl::Status.
  template <typename F>
  void Schedule(absl::Duration interval, Clock clock, F punctuate) const {
    host_->Schedule(interval, clock,
                    [host = host_, punctuate = std::move(punctuate)](int64_t now_ms) mutable {
                      Self context(*host);
                      internal::Call(punctuate, now_ms, context);
                    });
  }

  // The timestamp of the current record or punctuation. In Init, the wall clock's time.
  int64_t timestamp_ms() const { return host_->timestamp_ms(); }
  // The greatest timestamp that the task has processed, or -1.
  int64_t stream_time_ms() const { return host_->stream_time_ms(); }
  int32_t partition() const { return host_->partition(); }
  // The record that the task read from its topic. Null if no single record caused this call, as in
  // a punctuation.
  const RecordView* record() const { return host_->record(); }
  // The current record's headers, as earlier operators have left them. Valid until the processor
  // returns. Empty in Init and in a punctuation.
  HeadersView headers() const { return host_->headers(); }
  Runtime& runtime() const { return host_->runtime(); }

 private:
  friend Self;

  explicit BasicContext(internal::ProcessorHost& host) : host_(&host) {}
  internal::ProcessorHost& host() const { return *host_; }

  internal::ProcessorHost* host_;
};

// For Stream::Process. Forward runs the operators that follow before it returns, and throws what
// they throw.
template <typename K, typename V>
class Context : public BasicContext<Context<K, V>> {
 public:
  explicit Context(internal::ProcessorHost& its_host) : BasicContext<Context>(its_host) {}

  void Forward(const K& key, const V& value) const { Forward(key, value, this->timestamp_ms()); }
  void Forward(const K& key, const V& value, int64_t at_ms) const {
    this->host().Forward(internal::Erase(key), internal::Erase(value), at_ms, nullptr);
  }
  // With `headers` in place of the current record's. They are copied.
  void Forward(const K& key, const V& value, int64_t at_ms,
               const std::vector<Header>& headers) const {
    this->host().Forward(internal::Erase(key), internal::Erase(value), at_ms, &headers);
  }
};

// For Stream::ProcessValues. Forward uses the current record's key, so it cannot be called from
// Init or a punctuation.
template <typename V>
class ValueContext : public BasicContext<ValueContext<V>> {
 public:
  explicit ValueContext(internal::ProcessorHost& its_host) : BasicContext<ValueContext>(its_host) {}

  void Forward(const V& value) const { Forward(value, this->timestamp_ms()); }
  void Forward(const V& value, int64_t at_ms) const {
    this->host().ForwardValue(internal::Erase(value), at_ms, nullptr);
  }
  void Forward(const V& value, int64_t at_ms, const std::vector<Header>& headers) const {
    this->host().ForwardValue(internal::Erase(value), at_ms, &headers);
  }
};

namespace internal {

template <typename K, typename V, typename ItsContext, typename P>
Processor EraseProcessor(P processor) {
  return [processor = std::move(processor)](ProcessorHost& host, const Message* message) mutable {
    ItsContext context(host);
    if (message != nullptr) {
      Call(processor, As<K>(message->key), As<V>(message->value), context);
    } else if constexpr (requires { processor.Init(context); } || requires { &P::Init; }) {
      auto init = [&] { return processor.Init(context); };
      Call(init);
    }
  };
}

}  // namespace internal
}  // namespace inlog::streams
