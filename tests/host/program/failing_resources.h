// Replaces operator new and pthread_create in the whole program, so that they fail on request.
#pragma once

#include <cstdint>

namespace inlog::test {

enum class Resource : uint8_t { kMemory, kThread };

// Makes the request with this number fail, counting from 1 and on all threads. If `lasting`, all
// later requests fail too, until EndShortage.
void PlanShortage(Resource resource, int64_t first_failure, bool lasting);
void EndShortage();
// Of the planned resource.
int64_t RequestsMade();

// The requests of the thread that planned the shortage count only while it has one of these.
class InsideInlog {
 public:
  InsideInlog();
  InsideInlog(const InsideInlog&) = delete;
  InsideInlog& operator=(const InsideInlog&) = delete;
  ~InsideInlog();
};

}  // namespace inlog::test
