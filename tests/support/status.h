// Assertions on absl::Status and absl::StatusOr.
#pragma once

#include <gtest/gtest.h>

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace inlog::test {

inline ::testing::AssertionResult Succeeded(const char* expression, const absl::Status& status) {
  if (status.ok()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << expression << " failed: " << status;
}

template <typename T>
::testing::AssertionResult Succeeded(const char* expression, const absl::StatusOr<T>& result) {
  return Succeeded(expression, result.status());
}

}  // namespace inlog::test

// Variadic, so that an expression may hold commas inside braces.
#define ASSERT_OK(...) ASSERT_PRED_FORMAT1(::inlog::test::Succeeded, (__VA_ARGS__))
#define EXPECT_OK(...) EXPECT_PRED_FORMAT1(::inlog::test::Succeeded, (__VA_ARGS__))

// ASSERT_OK_AND_ASSIGN(auto producer, engine->NewProducer());
#define ASSERT_OK_AND_ASSIGN(target, ...) \
  INLOG_TEST_ASSIGN(INLOG_TEST_NAME(__COUNTER__), target, __VA_ARGS__)

#define INLOG_TEST_NAME(counter) INLOG_TEST_PASTE(status_or_, counter)
#define INLOG_TEST_PASTE(a, b) a##b
#define INLOG_TEST_ASSIGN(result, target, ...)                 \
  auto result = (__VA_ARGS__);                                 \
  ASSERT_TRUE(::inlog::test::Succeeded(#__VA_ARGS__, result)); \
  target = *std::move(result)
