// A StatusOr that closes two traps, for calls whose result is often used as a temporary.
#pragma once

#include <utility>

#include "absl/status/statusor.h"

// Clang warns if a reference or a view outlives the parameter or object that has this mark. The
// other two tell Clang which types own bytes, and which only point to them.
#ifdef __clang__
#define INLOG_LIFETIME_BOUND [[clang::lifetimebound]]
#define INLOG_OWNER [[gsl::Owner]]
#define INLOG_VIEW [[gsl::Pointer]]
#else
#define INLOG_LIFETIME_BOUND
#define INLOG_OWNER
#define INLOG_VIEW
#endif

namespace inlog {

// Use it as an absl::StatusOr<T>, to which it converts. The difference is that a temporary Result
// returns its value, where a temporary StatusOr returns a reference into itself. So:
//
//   for (const RecordView& record : consumer->Poll(timeout).value())  // This is safe.
//   Listener::Start(cluster, options).value();  // The compiler warns that this drops the listener.
template <typename T>
class [[nodiscard]] Result : public absl::StatusOr<T> {
  using Base = absl::StatusOr<T>;

 public:
  using Base::Base;
  // NOLINTNEXTLINE(google-explicit-constructor)
  Result(Base other) : Base(std::move(other)) {}

  T& value() & { return Base::value(); }
  const T& value() const& { return Base::value(); }
  [[nodiscard]] T value() && { return std::move(Base::value()); }

  T& operator*() & { return Base::operator*(); }
  const T& operator*() const& { return Base::operator*(); }
  [[nodiscard]] T operator*() && { return std::move(Base::operator*()); }
};

}  // namespace inlog
