// How the typed interface hands objects and functions to the untyped core. Not for applications.
//
// An erased key or value points to an object, or is null. It never points to a std::optional.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inlog/record.h"
#include "inlog/serde.h"

namespace inlog::streams {
namespace internal {

template <typename T>
struct Strip {
  using Type = T;
};
template <typename T>
struct Strip<std::optional<T>> {
  using Type = T;
};

}  // namespace internal

// T without its std::optional, if it has one.
template <typename T>
using Bare = typename internal::Strip<T>::Type;

namespace internal {

template <typename T>
inline constexpr bool kNullable = !std::is_same_v<T, Bare<T>>;
template <typename A, typename B>
concept SameBare = std::is_same_v<Bare<A>, Bare<B>>;

template <typename T>
const void* Erase(const T& value) {
  if constexpr (kNullable<T>) {
    return value ? std::addressof(*value) : nullptr;
  } else {
    return std::addressof(value);
  }
}

template <typename T>
decltype(auto) As(const void* erased) {
  if constexpr (kNullable<T>) {
    return erased != nullptr ? T(*static_cast<const Bare<T>*>(erased)) : T();
  } else {
    return *static_cast<const T*>(erased);
  }
}

// Fails the task's current step by throwing an exception, which the task catches.
[[noreturn]] void Throw(const absl::Status& error);

template <typename T>
inline constexpr bool kIsStatusOr = false;
template <typename T>
inline constexpr bool kIsStatusOr<absl::StatusOr<T>> = true;

// Calls an application's function, and unwraps a Status or StatusOr that it returns.
template <typename F, typename... Args>
auto Call(F& function, Args&&... args) {
  using Returned = std::decay_t<std::invoke_result_t<F&, Args...>>;
  if constexpr (std::is_same_v<Returned, absl::Status>) {
    if (const absl::Status status = function(args...); !status.ok()) Throw(status);
  } else if constexpr (kIsStatusOr<Returned>) {
    Returned result = function(args...);
    if (!result.ok()) Throw(result.status());
    return *std::move(result);
  } else {
    return function(args...);
  }
}
template <typename F, typename... Args>
using Result = decltype(Call(std::declval<F&>(), std::declval<const Args&>()...));

// For a function of a value, or of a key and a value.
template <typename K, typename V, typename F>
auto CallOnValue(F& function, [[maybe_unused]] const void* key, const void* value) {
  if constexpr (std::is_invocable_v<F&, const V&>) {
    return Call(function, As<V>(value));
  } else {
    return Call(function, As<K>(key), As<V>(value));
  }
}
template <typename K, typename V, typename F>
using ValueResult = decltype(CallOnValue<K, V>(std::declval<F&>(), nullptr, nullptr));

// A record between two operators. It is valid only during one call.
struct Message {
  const void* key = nullptr;
  const void* value = nullptr;
  int64_t timestamp_ms = 0;
  const HeadersView* headers = nullptr;
  // For a change of a table: the previous value, if it is known.
  std::optional<const void*> before{};

  Message With(const void* new_key, const void* new_value) const {
    return {new_key, new_value, timestamp_ms, headers};
  }
};

class Receiver {
 public:
  virtual ~Receiver() = default;
  virtual void Receive(const Message& message) = 0;
};

struct Outlet {
  std::vector<Receiver*> receivers{};
  // Whether a receiver needs Message::before.
  bool wants_before = false;

  void Forward(const Message& message) const {
    for (Receiver* receiver : receivers) receiver->Receive(message);
  }
};

// An operator that has no state. Each task has its own copy of a Step, and of each kind of function
// below.
using Step = std::function<void(const Message& message, const Outlet* outlets)>;

// The result is valid until the function's next call.
using Function = std::function<const void*(const void* a, const void* b, const void* c)>;

template <typename Body>
Function Keeping(Body body) {
  using Kept = decltype(body(nullptr, nullptr, nullptr));
  return [body = std::move(body), kept = std::optional<Kept>()](const void* a, const void* b,
                                                                const void* c) mutable {
    return Erase(kept.emplace(body(a, b, c)));
  };
}

// For a function of a value, or of a key and a value, whose result converts to an `R`.
template <typename R, typename K, typename V, typename F>
Function Giving(F function) {
  return Keeping([function = std::move(function)](const void* key, const void* value,
                                                  const void* /*unused*/) mutable {
    return R(CallOnValue<K, V>(function, key, value));
  });
}

// For a joiner of a `Left` and a `Right`.
template <typename Left, typename Right, typename F>
Function Joining(F joiner) {
  return Keeping([joiner = std::move(joiner)](const void* left, const void* right,
                                              const void* /*unused*/) mutable {
    return Call(joiner, As<Left>(left), As<Right>(right));
  });
}

// All functions throw if they fail. The result of `decode` is valid until its next call.
struct Codec {
  const std::type_info* type = nullptr;
  // The bytes are in the object itself, or in `buffer`. Their data() is null for null, because a
  // NullableBytes would come back through memory, and stall the caller.
  std::function<std::string_view(const void* erased, std::string& buffer)> view{};
  std::function<const void*(const NullableBytes& bytes)> decode{};

  static NullableBytes OrNull(std::string_view bytes) {
    return bytes.data() != nullptr ? NullableBytes(bytes) : std::nullopt;
  }
  Encoded encode(const void* erased) const {
    std::string buffer;
    return Encoded(OrNull(view(erased, buffer)));
  }
};
// Null where the type has no serde yet.
using SharedCodec = std::shared_ptr<const Codec>;

// Replaces the functions that came from StringSerde or IntegerSerde<int64_t>, with ones that make
// no new string for each record.
void SpeedUp(Codec& codec, const Serde<std::string>& serde);
void SpeedUp(Codec& codec, const Serde<int64_t>& serde);

template <typename T>
SharedCodec MakeCodec(const Serde<T>& serde) {
  const auto view = [encode = serde.encode](const void* erased, std::string& buffer) {
    if (erased == nullptr && !kNullable<T>) return std::string_view();
    Encoded bytes = Call(encode, As<T>(erased));
    return bytes ? std::string_view(buffer = *std::move(bytes)) : std::string_view();
  };
  const auto decode = [decode = serde.decode,
                       kept = std::optional<T>()](const NullableBytes& bytes) mutable {
    return Erase(kept.emplace(Call(decode, bytes)));
  };
  Codec codec{&typeid(Bare<T>), view, decode};
  if constexpr (requires { SpeedUp(codec, serde); }) SpeedUp(codec, serde);
  return std::make_shared<const Codec>(std::move(codec));
}

template <typename T>
SharedCodec DefaultCodec() {
  if constexpr (requires { DefaultSerde<Bare<T>>::Get(); }) {
    return MakeCodec(DefaultSerde<Bare<T>>::Get());
  } else {
    return nullptr;
  }
}

// For a `T` that was made from something whose codec is `before`.
template <typename T>
SharedCodec CodecAfter(const SharedCodec& before) {
  return before != nullptr && *before->type == typeid(Bare<T>) ? before : DefaultCodec<T>();
}

}  // namespace internal
}  // namespace inlog::streams
